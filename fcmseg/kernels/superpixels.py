"""Grows superpixels, and carries their memberships back to pixels."""

import numpy as np

from fcmseg.kernels.jit import inner, kernel

_LEVELS = 1024  # of the bucket queue, each 1/8 of a unit of distance wide
_REACH = 2  # working pixels, on each side, whose superpixels compete for a pixel


@inner
def _neighbor(pixel: int, side: int, nz: int, ny: int, nx: int) -> int:
    """The flat index across one of the six faces, or -1 beyond the image."""
    stride, length = (1, nx) if side < 2 else (nx, ny) if side < 4 else (nx * ny, nz)
    place = pixel // stride % length
    if side % 2:
        return pixel + stride if place + 1 < length else -1
    return pixel - stride if place > 0 else -1


@kernel
def grow(points: np.ndarray, seeds: np.ndarray, labels: np.ndarray) -> None:
    """Simple non-iterative clustering (Achanta and Susstrunk 2017).

    Each superpixel grows from a seed, taking next the pixel that is nearest to its running mean.
    `points` is (pixels, features), with position among the features. `labels` is (Z, Y, X): -2
    outside the mask and -1 inside. Pixels that no seed reaches stay -1.
    """
    nz, ny, nx = labels.shape
    flat = labels.reshape(-1)
    sides = 6 if nz > 1 else 4
    sums = np.zeros((len(seeds), points.shape[1]), np.float32)
    sizes = np.zeros(len(seeds), np.float32)
    offered = np.full(len(flat), _LEVELS, np.int32)
    head = np.full(_LEVELS, -1, np.int32)
    queue = np.empty((len(flat) * sides + len(seeds), 3), np.int32)  # pixel, superpixel, next
    for s in range(len(seeds)):
        queue[s, 0], queue[s, 1], queue[s, 2] = seeds[s], s, head[0]
        head[0] = s
    used, level = len(seeds), 0
    while level < _LEVELS:
        entry = head[level]
        if entry < 0:
            level += 1
            continue
        pixel, s, head[level] = queue[entry, 0], queue[entry, 1], queue[entry, 2]
        if flat[pixel] != -1:
            continue
        flat[pixel] = s
        sizes[s] += 1
        for f in range(points.shape[1]):
            sums[s, f] += points[pixel, f]
        for side in range(sides):
            other = _neighbor(pixel, side, nz, ny, nx)
            if other < 0 or flat[other] != -1:
                continue
            distance = 0.0
            for f in range(points.shape[1]):
                distance += (points[other, f] - sums[s, f] / sizes[s]) ** 2
            rank = int(min(8 * np.sqrt(distance), _LEVELS - 1))
            if rank < offered[other]:
                offered[other] = rank
                queue[used, 0], queue[used, 1], queue[used, 2] = other, s, head[rank]
                head[rank] = used
                used += 1
                level = min(level, rank)


@inner
def _window(cells: np.ndarray, z: int, y: int, x: int, found: np.ndarray) -> int:
    """Fill `found` with the superpixel and place of the working pixels around one."""
    count = 0
    for k in range(max(z - _REACH, 0), min(z + _REACH + 1, cells.shape[0])):
        for j in range(max(y - _REACH, 0), min(y + _REACH + 1, cells.shape[1])):
            for i in range(max(x - _REACH, 0), min(x + _REACH + 1, cells.shape[2])):
                if cells[k, j, i] >= 0:
                    found[count, 0], found[count, 1] = cells[k, j, i], k
                    found[count, 2], found[count, 3] = j, i
                    count += 1
    return count


@inner
def _vote(
    value: np.ndarray, place: tuple, found: np.ndarray, looks: np.ndarray, u: np.ndarray,
    mixed: np.ndarray,
) -> None:  # fmt: skip
    """Average the memberships in a window, by nearness and by likeness to this pixel."""
    mixed[:] = 0
    total, near = 0.0, 0.0
    for t in range(len(found)):
        s = found[t, 0]
        apart = (found[t, 1] - place[0]) ** 2 + (found[t, 2] - place[1]) ** 2
        apart += (found[t, 3] - place[2]) ** 2
        near += max(1 - apart / (_REACH + 0.5) ** 2, 0.0) ** 2
        if t + 1 < len(found) and found[t + 1, 0] == s:
            continue
        distance = 0.0 + looks[s, -1]
        for f in range(len(value)):
            distance += (value[f] - looks[s, f]) ** 2
        weight, near = near / distance**2, 0.0
        total += weight
        for i in range(len(mixed)):
            mixed[i] += weight * u[s, i]
    for i in range(len(mixed)):
        mixed[i] /= total


@kernel
def vote_along_borders(
    planes: np.ndarray, cells: np.ndarray, factors: tuple, looks: np.ndarray, u: np.ndarray,
    border: np.ndarray, labels: np.ndarray, memberships: np.ndarray,
) -> None:  # fmt: skip
    """Decide again each pixel of the working pixels (z, y, x) listed in `border`.

    `cells` holds the superpixel of each working pixel, which is a block of `factors` pixels.
    A row of `looks` is a superpixel's mean followed by the squared distance that counts as noise.
    Pixels whose label is 0 are left alone.
    """
    fz, fy, fx = factors
    found = np.empty(((2 * _REACH + 1) ** 3, 4), np.int32)
    mixed = np.empty(u.shape[1])
    for b in range(len(border)):
        cz, cy, cx = border[b, 0], border[b, 1], border[b, 2]
        window = found[: _window(cells, cz, cy, cx, found)]
        for z in range(cz * fz, min((cz + 1) * fz, labels.shape[0])):
            for y in range(cy * fy, min((cy + 1) * fy, labels.shape[1])):
                for x in range(cx * fx, min((cx + 1) * fx, labels.shape[2])):
                    if labels[z, y, x] == 0:
                        continue
                    place = (z + 0.5) / fz - 0.5, (y + 0.5) / fy - 0.5, (x + 0.5) / fx - 0.5
                    _vote(planes[:, z, y, x], place, window, looks, u, mixed)
                    best = 0
                    for i in range(len(mixed)):
                        memberships[i, z, y, x] = mixed[i]
                        if memberships[i, z, y, x] > memberships[best, z, y, x]:
                            best = i
                    labels[z, y, x] = best + 1
