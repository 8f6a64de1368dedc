"""What is clustered: color spaces, texture, noise and smoothing."""
