"""The import path of `Regions` that the manual gives."""

from fcmseg.photo.regions import Regions

__all__ = ["Regions"]
