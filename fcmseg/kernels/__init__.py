"""Numba kernels: arrays in, arrays out. Import one on use, since Numba is slow to load."""
