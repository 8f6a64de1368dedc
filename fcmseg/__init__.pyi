from . import federated, figures, methods, palette
from .errors import FitWarning, InputError
from .estimator import FuzzyCMeans
from .evaluation.compare import compare_methods
from .evaluation.scores import evaluate
from .evaluation.suggest import suggest_classes
from .features.scaler import Features
from .image import Image
from .measure.objects import Objects
from .pipeline.model import Model, load_model
from .pipeline.reading import read_image
from .pipeline.run import fit, segment
from .result import Segmentation

__version__: str

__all__ = [
    "Features",
    "FitWarning",
    "FuzzyCMeans",
    "Image",
    "InputError",
    "Model",
    "Objects",
    "Segmentation",
    "compare_methods",
    "evaluate",
    "federated",
    "figures",
    "fit",
    "load_model",
    "methods",
    "palette",
    "read_image",
    "segment",
    "suggest_classes",
]
