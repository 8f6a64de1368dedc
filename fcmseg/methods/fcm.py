"""Textbook fuzzy c-means (Dunn 1973; Bezdek 1981)."""

from dataclasses import dataclass

from fcmseg.methods.base import Method


@dataclass(frozen=True, kw_only=True)
class FCM(Method):
    """Textbook fuzzy c-means, with nothing added."""

    name = "fcm"
