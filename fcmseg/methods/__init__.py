"""The methods, and what is needed to write another one. See docs/extending.md."""

from fcmseg.brain.mri import MRI
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.core.result import Findings
from fcmseg.core.steps import SKIP, Step
from fcmseg.lab.markers import Markers
from fcmseg.lab.spatial import Spatial
from fcmseg.methods.autoencoder import Autoencoder
from fcmseg.methods.fcm import FCM, KMeans, KMedians, KMedoids
from fcmseg.methods.filtered import FCMS, FRFCM, EnFCM
from fcmseg.methods.gmm import GMM
from fcmseg.methods.kprototypes import KPrototypes
from fcmseg.methods.neighbors import FLICM, SFCM
from fcmseg.methods.variants import GK, IT2, PCM, PFCM, Kernel, Noise
from fcmseg.photo.regions import Regions
from fcmseg.pipeline.method import METHODS, Maps, Method, make_method, register
from fcmseg.pipeline.training import TrainingData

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
    "Findings",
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
    "make_method",
    "register",
]
