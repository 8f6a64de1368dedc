from dataclasses import dataclass

from fcmseg.methods.base import Method


@dataclass(frozen=True, kw_only=True)
class Spatial(Method):
    name = "spatial"
