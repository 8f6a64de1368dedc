"""Fuzzy c-means segmentation of MRI volumes, photos and lab images."""

import lazy_loader

from fcmseg.version import __version__ as __version__

# The exports are listed in __init__.pyi. They load on first use, so `fcmseg --help` stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
