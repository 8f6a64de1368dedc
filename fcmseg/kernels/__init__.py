"""Numba kernels: arrays in, arrays out.

Kernels that call each other share a file, since a caller's disk cache does not notice changes
in another file.
"""
