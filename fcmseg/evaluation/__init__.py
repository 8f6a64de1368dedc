"""Scores against a truth, and help in choosing the method and the number of classes."""
