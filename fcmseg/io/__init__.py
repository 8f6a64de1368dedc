"""Reads images, masks and label maps, and writes maps onto an image's grid."""

from fcmseg.io.arrays import as_image
from fcmseg.io.labels import read_labels
from fcmseg.io.reading import read_image

__all__ = ["as_image", "read_image", "read_labels"]
