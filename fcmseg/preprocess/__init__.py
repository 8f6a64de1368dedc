"""Steps that prepare an image for clustering: padding and noise."""
