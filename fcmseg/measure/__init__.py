"""Measurements on a finished segmentation."""
