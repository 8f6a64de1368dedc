"""Reads images, masks and label maps, and writes maps onto an image's grid."""

from fcmseg.io.arrays import as_image
from fcmseg.io.frames import TimeSeriesError
from fcmseg.io.joining import count_frames, read_image
from fcmseg.io.labels import read_labels, read_mask

__all__ = ["TimeSeriesError", "as_image", "count_frames", "read_image", "read_labels", "read_mask"]
