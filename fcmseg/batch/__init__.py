"""Segments files and folders: finds the inputs, skips what is done, and sums the run up."""
