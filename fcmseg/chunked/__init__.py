"""Segments images that are larger than memory, a block at a time.

Blocks go through the same kernels and the same loop as whole images; Dask only schedules them.
`io.opening` decides which images come here.
"""
