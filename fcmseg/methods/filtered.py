"""Published methods that filter the image before clustering it."""

from __future__ import annotations

from dataclasses import dataclass

from fcmseg.clustering.loop import Fit
from fcmseg.errors import InputError, check_number
from fcmseg.features.grid import Grid
from fcmseg.features.windows import local, reconstructed
from fcmseg.methods.base import Maps, Method
from fcmseg.threads import in_parallel


def check_window(window: int) -> None:
    check_number("window", window, at_least=1, at_most=15, whole=True)
    if window % 2 == 0:
        raise InputError(f"window must be odd; got {window}")


@dataclass(frozen=True, kw_only=True)
class FRFCM(Method):
    """Fast and robust FCM (Lei et al. 2018): reconstruction, FCM, then a median of memberships.

    Parameters
    ----------
    radius : int or None
        Of the structuring element. None is 1 for gray (a square) and 3 for color (a disk).
    window : int
        The side of the median's window.
    """

    name = "frfcm"
    halo = None  # reconstruction reaches across the whole image

    radius: int | None = None
    window: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_window(self.window)
        if self.radius is not None:
            check_number("radius", self.radius, at_least=0, at_most=15, whole=True)

    def prepare(self, grid: Grid) -> Grid:
        published = 1 if len(grid.planes) == 1 else 3
        radius = published if self.radius is None else self.radius
        return Grid(reconstructed(grid, radius), grid.scene)

    def assign(self, grid: Grid, fit: Fit) -> Maps:
        from fcmseg.kernels.windows import renormalize

        maps = super().assign(grid, fit)
        medians = local("median", maps.memberships, grid.scene.inside, self.window)
        rows = [array.reshape(len(array), -1) for array in (medians, maps.memberships)]
        labels = maps.labels.reshape(-1)
        in_parallel(lambda *span: renormalize(*rows, labels, *span), len(labels), 2**15)
        return maps
