"""A widget for the napari viewer. It needs the `napari` extra, and calls only the public API."""
