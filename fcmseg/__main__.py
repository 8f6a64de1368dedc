"""The command's process, for `fcmseg` and `python -m fcmseg`.

On a small picture, starting up takes longer than the work. The settings here shorten that. They
hold for the whole process, so the library never makes them.
"""

import gc
import os
import sys
from typing import NoReturn


def run() -> NoReturn:
    # Imports make some 100,000 objects and no garbage, so collecting during them is wasted.
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads would only spin.
    from fcmseg.cli import main

    if len(sys.argv) > 2 and not {"-h", "--help"} & set(sys.argv):
        _import_numba_without_blas()
    try:
        main()
    finally:
        gc.freeze()  # Python would collect all objects before it ends.


def _import_numba_without_blas() -> None:
    """Keep Numba from importing SciPy's linear algebra, which no kernel uses.

    Numba looks for it when the first kernel is loaded, and that takes a quarter of a second.
    """
    sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]
    try:
        from fcmseg.kernels.jit import warm_up

        warm_up()
    finally:
        del sys.modules["scipy.linalg.cython_blas"]


if __name__ == "__main__":
    run()
