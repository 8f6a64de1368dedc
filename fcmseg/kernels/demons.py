"""The force of the demons algorithm, which `brain.registration` iterates."""

import numpy as np
from numpy import float32 as f32

from fcmseg.kernels.jit import kernel


@kernel
def demons_force(
    fixed: np.ndarray,
    moving: np.ndarray,
    weights: np.ndarray,
    floor: f32,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """out (3, Z, Y, X) = 2 w d g / (|g|^2 + d^2 + floor), for the planes from start to stop.

    d is fixed - moving, and g is the mean of their gradients, which are one-sided at the faces.
    """
    depth, height, width = fixed.shape
    for z in range(start, stop):
        z0, z1 = max(z - 1, 0), min(z + 1, depth - 1)
        for y in range(height):
            y0, y1 = max(y - 1, 0), min(y + 1, height - 1)
            for x in range(width):
                x0, x1 = max(x - 1, 0), min(x + 1, width - 1)
                gz = fixed[z1, y, x] - fixed[z0, y, x] + moving[z1, y, x] - moving[z0, y, x]
                gy = fixed[z, y1, x] - fixed[z, y0, x] + moving[z, y1, x] - moving[z, y0, x]
                gx = fixed[z, y, x1] - fixed[z, y, x0] + moving[z, y, x1] - moving[z, y, x0]
                gz, gy = gz / f32(2 * (z1 - z0)), gy / f32(2 * (y1 - y0))
                gx, d = gx / f32(2 * (x1 - x0)), fixed[z, y, x] - moving[z, y, x]
                pull = f32(2) * weights[z, y, x] * d / (gz * gz + gy * gy + gx * gx + d * d + floor)
                out[0, z, y, x], out[1, z, y, x], out[2, z, y, x] = gz * pull, gy * pull, gx * pull
