"""Fuzzy c-means segmentation of MRI volumes, photos and lab images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from fcmseg.api import fit, segment
    from fcmseg.compare import compare_methods
    from fcmseg.errors import FitWarning, InputError
    from fcmseg.estimator import FuzzyCMeans
    from fcmseg.features.space import Features
    from fcmseg.image import Image
    from fcmseg.io import read_image
    from fcmseg.model import Model, load_model
    from fcmseg.result import Segmentation
    from fcmseg.scores import evaluate
    from fcmseg.suggest import suggest_classes

# Names load on first use, so that `import fcmseg` and `fcmseg --help` stay instant.
_HOMES = {
    "Features": "features.space",
    "FitWarning": "errors",
    "FuzzyCMeans": "estimator",
    "Image": "image",
    "InputError": "errors",
    "Model": "model",
    "Segmentation": "result",
    "compare_methods": "compare",
    "evaluate": "scores",
    "fit": "api",
    "load_model": "model",
    "read_image": "io",
    "segment": "api",
    "suggest_classes": "suggest",
}

__all__ = [
    "Features",
    "FitWarning",
    "FuzzyCMeans",
    "Image",
    "InputError",
    "Model",
    "Segmentation",
    "compare_methods",
    "evaluate",
    "fit",
    "load_model",
    "read_image",
    "segment",
    "suggest_classes",
]


def __getattr__(name: str) -> Any:
    if name in ("federated", "figures", "methods"):
        return import_module(f"fcmseg.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fcmseg' has no attribute {name!r}")
    return getattr(import_module(f"fcmseg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
