"""The way from an image to its result. Start reading at `run.py`."""
