"""Reads images, masks and label maps, and writes maps onto an image's grid."""

from fcmseg.io.arrays import as_image
from fcmseg.io.joining import read_image
from fcmseg.io.labels import read_labels

__all__ = ["as_image", "read_image", "read_labels"]
