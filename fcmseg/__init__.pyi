from . import federated, figures, methods, palette
from .api.calls import fit, segment
from .api.reading import read_image
from .api.results import Model, Segmentation, load_model
from .batch.folder import segment_folder
from .brain.findings import Brain
from .errors import FitWarning, InputError
from .estimator import FuzzyCMeans
from .evaluation.compare import compare_methods
from .evaluation.scores import evaluate
from .evaluation.suggest import suggest_classes
from .features.scaler import Features
from .image import Image
from .measure.objects import Objects

__version__: str

__all__ = [
    "Brain",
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
    "segment_folder",
    "suggest_classes",
]
