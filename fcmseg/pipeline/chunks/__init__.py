"""Runs the pipeline on an image that is larger than memory, a chunk at a time.

Chunks go through the same steps, kernels and loop as whole images. Dask only schedules them.
"""
