"""Writes one result's files, and the record that describes them."""
