"""Features from a pretrained vision model. Needs the `deep` extra."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fcmseg.errors import InputError, import_extra
from fcmseg.filters import interpolate
from fcmseg.runtime.threads import thread_count

DEFAULT_MODEL = "facebook/dinov2-small"
_DEFAULT_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_PROJECTED = 48
_COMPONENTS = 32
_PATCHES = 1024  # a slice is resized to about this many, whatever its own size
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]
_PURPOSE = 'features="deep"'


def pinned_revision(model_name: str, revision: str | None) -> str | None:
    """Return the commit that a model on the hub stands for now, or None for a folder."""
    if Path(model_name).is_dir():
        return None
    if revision is None and model_name == DEFAULT_MODEL:
        return _DEFAULT_REVISION
    hub = import_extra("huggingface_hub", "deep", _PURPOSE)
    with _naming(model_name):  # The hub's cache keeps each file in a folder named after its commit.
        return Path(hub.hf_hub_download(model_name, "config.json", revision=revision)).parent.name


@contextmanager
def _naming(model_name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"cannot load the model '{model_name}': {cause}") from error


@functools.lru_cache(maxsize=1)
def _load(model_name: str, revision: str | None) -> Any:
    import_extra("torch", "deep", _PURPOSE)
    transformers = import_extra("transformers", "deep", _PURPOSE)
    with _naming(model_name):
        model = transformers.AutoModel.from_pretrained(
            model_name, revision=pinned_revision(model_name, revision)
        )
    if not model.config.model_type.startswith("dino") or not hasattr(model.config, "patch_size"):
        raise InputError(
            f"'{model_name}' is a {model.config.model_type} model; deep features need a vision "
            "transformer of the DINO family, such as facebook/dinov2-small"
        )
    return model.float().eval()


def _resized(planes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(channels, Y, X) at another height and width."""
    import torch

    batch = torch.from_numpy(np.array(planes, np.float32, order="C"))[None]
    shrinks = shape[0] < planes.shape[1] or shape[1] < planes.shape[2]
    resized = torch.nn.functional.interpolate(batch, shape, mode="bilinear", antialias=shrinks)
    return resized[0].numpy()


def _slice_features(model: Any, rgb: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Unit vectors (width, rows, columns) for the patches of one slice."""
    import torch

    zoom = (_PATCHES / inside.size) ** 0.5
    rows, columns = (min(max(1, round(size * zoom)), _PATCHES) for size in inside.shape)
    side = model.config.patch_size
    # What is outside the mask is shown to the model as its neutral gray.
    standard = np.where(inside, (rgb.clip(0, 1) - _IMAGENET_MEAN) / _IMAGENET_STD, 0)
    pixels = torch.from_numpy(_resized(standard, (rows * side, columns * side)))
    with torch.inference_mode():
        # Class and register tokens come first.
        tokens = model(pixel_values=pixels[None]).last_hidden_state[0, -rows * columns :]
        return torch.nn.functional.normalize(tokens, dim=1).numpy().T.reshape(-1, rows, columns)


@dataclass(frozen=True, eq=False)
class Patches:
    """`vectors` (features, Z, rows, columns) for the patches that tile an image of `shape`.

    `coverage` (Z, rows, columns) is the share of each patch that is inside the mask.
    """

    vectors: np.ndarray
    coverage: np.ndarray
    shape: tuple[int, ...]

    def projected(self) -> Patches:
        """Fewer features, each a fixed sum of the model's, so that all images get the same ones."""
        sums = [self.vectors[i::_PROJECTED].sum(axis=0) for i in range(_PROJECTED)]
        return replace(self, vectors=np.stack(sums[: len(self.vectors)]))

    def principal(self) -> Patches:
        """This image's own leading principal components."""
        rows, weights = self.vectors.reshape(len(self.vectors), -1), self.coverage.ravel()
        rows = rows - np.average(rows, axis=1, weights=weights)[:, None]
        axes = np.linalg.eigh(((rows * weights) @ rows.T).astype(np.float64))[1].T[-_COMPONENTS:]
        return replace(self, vectors=(axes @ rows).reshape(-1, *self.coverage.shape))

    def at(self, pixels: tuple[np.ndarray, ...]) -> np.ndarray:
        """(features, n) at pixel coordinates (z, y, x), which need not be whole."""
        zoom = np.divide(self.coverage.shape, self.shape)[:, None]
        places = (np.array(pixels) + 0.5) * zoom - 0.5
        return interpolate(self.vectors, places)

    def planes(self) -> np.ndarray:
        """(features, Z, Y, X)."""
        return _resized(self.vectors.reshape(-1, *self.vectors.shape[2:]), self.shape[1:]).reshape(
            -1, *self.shape
        )


def deep_patches(
    rgb_planes: np.ndarray, inside: np.ndarray | None, model_name: str, revision: str | None = None
) -> Patches:
    """Run a model, named on the Hugging Face hub or saved in a folder, on each slice.

    `rgb_planes` is (3, Z, Y, X), or (1, Z, Y, X) for gray, from 0 to 1.
    """
    if len(rgb_planes) not in (1, 3):
        raise InputError(f"{_PURPOSE} needs a gray or RGB image, not {len(rgb_planes)} channels")
    model = _load(str(model_name), revision)
    mask = np.ones(rgb_planes.shape[1:], bool) if inside is None else inside
    with threadpool_limits(thread_count(), "openmp"):
        slices = [_slice_features(model, rgb_planes[:, z], mask[z]) for z in range(len(mask))]
    vectors = np.stack(slices, axis=1)
    return Patches(vectors, _resized(mask, vectors.shape[2:]), mask.shape)
