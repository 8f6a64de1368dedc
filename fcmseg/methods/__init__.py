"""The methods. This one registry feeds the command, the docs and the tests."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from fcmseg.errors import InputError, check_choice
from fcmseg.methods.autoencoder import Autoencoder
from fcmseg.methods.base import Method
from fcmseg.methods.fcm import FCM
from fcmseg.methods.filtered import FCMS, FRFCM, EnFCM
from fcmseg.methods.mri import MRI
from fcmseg.methods.neighbors import FLICM, SFCM
from fcmseg.methods.regions import Regions
from fcmseg.methods.relatives import GMM, KMeans, KMedians, KMedoids
from fcmseg.methods.spatial import Spatial
from fcmseg.methods.variants import GK, IT2, PCM, PFCM, Kernel, Noise

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        FCM,
        Spatial,
        MRI,
        Regions,
        SFCM,
        FCMS,
        EnFCM,
        FLICM,
        FRFCM,
        KMeans,
        KMedians,
        KMedoids,
        GMM,
        PCM,
        PFCM,
        Noise,
        Kernel,
        GK,
        IT2,
        Autoencoder,
    )
}


def make_method(name: str, **parameters: Any) -> Method:
    """The method of this name, with its own parameters."""
    check_choice("method", name, METHODS)
    known = [field.name for field in fields(METHODS[name])]
    for parameter in parameters:
        if parameter not in known:
            raise InputError(
                f"method {name!r} has no parameter {parameter!r}; it takes {', '.join(known)}"
            )
    return METHODS[name](**parameters)
