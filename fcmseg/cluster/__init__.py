"""Clustering of weighted samples. Nothing here knows about images."""
