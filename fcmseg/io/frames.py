"""Time series. Time is not depth, so the caller chooses one frame, or all of them as a volume."""

from numbers import Integral
from typing import Literal

import numpy as np

from fcmseg.errors import InputError

Time = int | Literal["volume"] | None


class TimeSeriesError(InputError):
    """The file is a time series of `n_frames` frames, and none was chosen."""

    n_frames: int


def choose_frame(
    name: object, n_frames: int, time: Time, *, volumes: bool = False, hint: str = ""
) -> int | None:
    """The index of the frame to read, or None to read all that the file holds.

    `volumes` says that each frame is 3-D. `hint` ends the message that refuses a series.
    """
    is_index = isinstance(time, Integral) and not isinstance(time, bool)
    if not (is_index or time in (None, "volume")):
        raise InputError(f'time must be the number of a frame or "volume"; got {time!r}')
    if is_index and time not in range(n_frames):
        raise InputError(f"{name}: has no frame {time}; its frames are 0 to {n_frames - 1}")
    if n_frames == 1 or (time == "volume" and not volumes):
        return None
    if time is not None and time != "volume":
        return int(time)
    ways = "segment each with --time frames (in Python, read_image(path, time=0) reads the first)"
    if not volumes:
        ways += ', or all as the slices of a volume with --time volume (time="volume")'
    kind = "volumes" if volumes else "frames"
    error = TimeSeriesError(f"{name}: a time series of {n_frames} {kind}; {ways}{hint}")
    error.n_frames = n_frames
    raise error


def take_frame(frames: np.ndarray, frame: int | None) -> np.ndarray:
    """What `choose_frame` chose, of an array whose first axis is time."""
    if frame is not None:
        return frames[frame].copy(order="K")  # A view would keep the whole series in memory.
    return frames[0] if len(frames) == 1 else frames
