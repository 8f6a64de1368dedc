"""The methods, and what is needed to write another one. See docs/architecture.md."""

from fcmseg.brain.contrasts import is_mr_volume
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.core.steps import SKIP, Step
from fcmseg.image import Image
from fcmseg.methods.autoencoder import Autoencoder
from fcmseg.methods.base import METHODS, Maps, Method, TrainingData, make_method, register
from fcmseg.methods.fcm import FCM
from fcmseg.methods.filtered import FCMS, FRFCM, EnFCM
from fcmseg.methods.gmm import GMM
from fcmseg.methods.kmeans import KMeans, KMedians, KMedoids
from fcmseg.methods.kprototypes import KPrototypes
from fcmseg.methods.mri import MRI
from fcmseg.methods.neighbors import FLICM, SFCM
from fcmseg.methods.regions import Regions
from fcmseg.methods.spatial import Spatial
from fcmseg.methods.supervised import Markers
from fcmseg.methods.variants import GK, IT2, PCM, PFCM, Kernel, Noise

__all__ = [
    "FCM",
    "FCMS",
    "FLICM",
    "FRFCM",
    "GK",
    "GMM",
    "IT2",
    "METHODS",
    "MRI",
    "PCM",
    "PFCM",
    "SFCM",
    "SKIP",
    "Autoencoder",
    "EnFCM",
    "Fit",
    "KMeans",
    "KMedians",
    "KMedoids",
    "KPrototypes",
    "Kernel",
    "Maps",
    "Markers",
    "Method",
    "Noise",
    "Regions",
    "Rule",
    "Spatial",
    "Step",
    "TrainingData",
    "default_method",
    "make_method",
    "register",
]


def default_method(
    image: Image | None, contrast: str | None, features: str = "auto", marked: bool = False
) -> Method:
    """Return the method that "auto" stands for, given the kind of features."""
    if contrast is not None:
        return MRI()
    if marked and features == "auto":
        return Markers()
    if features == "ridges":  # This feature sets its own scale, and knows nothing of brains.
        return Spatial(tone="linear")
    return MRI() if image is not None and is_mr_volume(image) else Spatial()
