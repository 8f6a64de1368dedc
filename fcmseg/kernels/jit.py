"""How kernels are compiled: one signature each, on first use, cached on disk."""

import functools
import os
import sys
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any

import numba
from numba.core import event

# Not `fastmath=True`: that would let the compiler assume that NaN and infinity never occur.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}

# Numba's disk cache only notices changes in a kernel's own file. The files that kernels share
# therefore go into each kernel's name, by which the cache finds it.
_SHARED = ("jit.py", "layout.py", "tiles.py")
_EDITION = zlib.crc32(b"".join((files(__package__) / name).read_bytes() for name in _SHARED))


class _CompileNotice(event.Listener):
    """Says once a process why the call is slow."""

    shown = False

    def on_start(self, compile_event: event.Event) -> None:
        module = compile_event.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("fcmseg.") and not self.shown:
            self.shown = True
            print("fcmseg: compiling kernels for this machine (first use only)", file=sys.stderr)

    def on_end(self, compile_event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())

# A child forked while another thread compiles would inherit Numba's lock, held for ever.
_loading = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel, called only from kernels."""
    # If it stayed a call, a fresh kernel would use this function's own code and a cached kernel its
    # reoptimized copy. Those add in another order, so the first run would round differently.
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return numba.njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that Python calls. It releases the GIL, so plain threads run it in parallel."""
    function.__qualname__ += f"_{_EDITION:08x}"
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        dispatcher = numba.njit(**_OPTIONS)(function)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        if not dispatcher.overloads:
            with _loading:
                _load(dispatcher, tuple(numba.typeof(arg) for arg in args))
        return dispatcher(*args)

    return call


def _load(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    """Load or compile a kernel. A cache that cannot be read or written only costs time."""
    try:
        dispatcher.compile(signature)
    except Exception:  # Unpickling damaged bytes raises every kind. A fault of ours comes again.
        with suppress(OSError):  # The disk is full, and the kernel is then used unsaved.
            if not dispatcher.overloads:
                dispatcher.recompile()  # which empties the kernel's cache
                dispatcher.compile(signature)


@kernel
def warm_up() -> None:
    """Do nothing. Loading this first kernel makes Numba import the rest of itself."""
