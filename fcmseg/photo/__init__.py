"""The recipe for photos: `regions`, which merges and clusters superpixels."""
