"""Where and when each frame of a DICOM file was taken, and how the frames form volumes.

Classic series, enhanced files and the older multi-frame files keep this in different tags. All are
reduced to one list of planes.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import InputError
from fcmseg.io.units import LPS_TO_RAS, AffineUnit, common_spacing

CONVERT = "convert it to NIfTI with dcm2niix"

# The tags that can tell time points apart, the most explicit first.
_TIME_TAGS = (
    *("TemporalPositionIndex", "TemporalPositionIdentifier", "NominalCardiacTriggerDelayTime"),
    *("TriggerTime", "FrameReferenceTime", "FrameAcquisitionDateTime", "AcquisitionDateTime"),
    *("AcquisitionNumber", "AcquisitionTime"),
)
# Images that differ in one of these are different contrasts, and not time points.
_CONTRAST_TAGS = ("EchoTime", "EffectiveEchoTime", "ImageType", "FrameType")
_TIME_VECTORS = ("RRIntervalVector", "TimeSlotVector", "PhaseVector", "TimeSliceVector")
_CINE_TAGS = ("FrameTime", "FrameTimeVector", "CineRate")
_GROUPS = (
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence"),
    *("FrameContentSequence", "CardiacSynchronizationSequence", "MREchoSequence"),
    "MRImageFrameTypeSequence",
)
_SPACING_TOLERANCE = 0.05  # of the distance between slices; positions are rounded in headers
_LARGEST_TILT_DEGREES = 0.2


@dataclass(frozen=True)
class Plane:
    """One frame of a file.

    Attributes
    ----------
    index : Its place in the file, from 0.
    size : Its rows and columns.
    position, orientation, pixel_size : As in DICOM, or None if the file does not state them.
    depth : Its distance from the file's first frame, where frames have no position of their own.
    times : Candidates for its time point. Each is None if the file does not state it.
    contrast : What tells echoes and the like apart.
    """

    path: Path
    index: int
    size: tuple[int, int]
    position: tuple[float, ...] | None
    orientation: tuple[float, ...] | None
    pixel_size: tuple[float, ...] | None
    thickness: float
    depth: float | None
    times: tuple[Any, ...]
    contrast: str


def planes_of(path: Path, header: Any) -> list[Plane]:
    """A plane for each frame in the file."""
    n_frames = int(header.get("NumberOfFrames") or 1)
    per_frame = header.get("PerFrameFunctionalGroupsSequence") or [None] * n_frames
    shared = [*_groups(_first(header, "SharedFunctionalGroupsSequence")), header]
    shared += filter(None, [_first(header, "DetectorInformationSequence")])
    depths, indices = _depths(header, n_frames), _time_indices(header, n_frames)
    planes = []
    for index in range(n_frames):
        own = list(_groups(per_frame[index]))
        position = _numbers(own + shared, "ImagePositionPatient")
        # A position outside the frame's own groups is that of the first frame only.
        if n_frames > 1 and depths[index] is None and not _numbers(own, "ImagePositionPatient"):
            position = None
        tags = own + shared
        plane = Plane(
            path,
            index,
            (header.Rows, header.Columns),
            position,
            _numbers(tags, "ImageOrientationPatient"),
            _numbers(tags, "PixelSpacing"),
            abs(_value(tags, "SpacingBetweenSlices") or _value(tags, "SliceThickness") or 1),
            depths[index],
            (indices[index], *(_value(tags, keyword) for keyword in _TIME_TAGS)),
            str([_value(tags, keyword) for keyword in _CONTRAST_TAGS]),
        )
        planes.append(plane)
    return planes


def time_points(name: Path, planes: list[Plane]) -> list[list[Plane]]:
    """The planes of each time point, in the order of their slices."""
    _check_alike(name, planes)
    places = defaultdict(list)
    for plane in planes:
        places[_place(plane)].append(plane)
    stacks = list(places.values())
    if planes[0].depth is not None:
        stacks.sort(key=lambda stack: abs(stack[0].depth or 0))
    elif _is_placed(planes[0]):
        normal = _normal(planes[0])
        stacks.sort(key=lambda stack: -normal @ stack[0].position)  # a right-handed array
    repeats = max(map(len, stacks))
    if repeats == 1:
        return [[stack[0] for stack in stacks]]
    if all(len(stack) == repeats for stack in stacks) and len({p.contrast for p in planes}) == 1:
        for key in range(len(planes[0].times)):
            if all(len({p.times[key] for p in stack} - {None}) == repeats for stack in stacks):
                ordered = [sorted(stack, key=lambda p: p.times[key]) for stack in stacks]
                return [list(volume) for volume in zip(*ordered, strict=True)]
    raise InputError(
        f"{name}: has {repeats} images at one position (echoes, copies or an incomplete time "
        f"series); {CONVERT}, or put one volume's files in a folder"
    )


def geometry(name: Path, planes: list[Plane]) -> dict[str, Any]:
    """The fields of `Image` that place the slices of one time point, or its single plane."""
    first, placed = planes[0], _is_placed(planes[0])
    normal = _normal(first) if placed else np.array([0.0, 0.0, 1.0])
    origin = np.array(first.position if placed else (0, 0, 0), float)
    if first.depth is not None:
        positions = np.array([origin + normal * (plane.depth or 0) for plane in planes])
    elif placed or len(planes) == 1:
        positions = np.array([plane.position if placed else origin for plane in planes])
    else:
        return {}
    step = _step(name, positions, normal) if len(planes) > 1 else -normal * first.thickness
    sizes = list(first.pixel_size or (0, 0))
    if len(planes) > 1:
        sizes.insert(0, float(np.linalg.norm(step)))
    spacing, unit = common_spacing(sizes, ["mm"] * len(sizes))
    if spacing is None or first.orientation is None or not placed:
        return {"spacing": spacing, "unit": unit}
    across, down = np.reshape(first.orientation, (2, 3))
    columns = [down * spacing[-2], across * spacing[-1]]
    affine = np.eye(4)
    affine[:3, :3] = np.transpose([step, *columns] if len(planes) > 1 else [*columns, step])
    affine[:3, 3] = positions[0]
    affine = LPS_TO_RAS @ affine
    return {"spacing": spacing, "unit": unit, "affine": affine, "header": AffineUnit(unit)}


def _step(name: Path, positions: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The vector from one slice to the next, if they form a regular grid."""
    steps, span = np.abs(np.diff(positions @ normal)), positions[-1] - positions[0]
    if np.ptp(steps) > _SPACING_TOLERANCE * steps.mean():
        raise InputError(
            f"{name}: its slices are {steps.min():.3g} to {steps.max():.3g} mm apart, so some are "
            f"missing or the spacing varies; restore them, or {CONVERT}"
        )
    tilt = np.degrees(np.arctan2(np.linalg.norm(np.cross(span, normal)), abs(span @ normal)))
    if tilt > _LARGEST_TILT_DEGREES:
        raise InputError(
            f"{name}: was scanned with {tilt:.1f} degrees of gantry tilt; {CONVERT}, which "
            "corrects it"
        )
    return normal * (span @ normal) / len(steps)


def _check_alike(name: Path, planes: list[Plane]) -> None:
    if len({plane.path for plane in planes}) > 1 and not all(map(_is_placed, planes)):
        raise InputError(f"{name}: its DICOM files are not slices with a position; read each")
    grids = [(*p.size, *(p.orientation or [0] * 6), *(p.pixel_size or [0] * 2)) for p in planes]
    if np.ptp(grids, axis=0).max() > 1e-3:
        raise InputError(
            f"{name}: its slices differ in orientation or size; move the localizer or scout "
            "images away"
        )


def _place(plane: Plane) -> Hashable:
    """Planes with the same place are the same slice."""
    if plane.depth is not None:
        return plane.depth
    if _is_placed(plane):
        return tuple(round(coordinate, 2) for coordinate in plane.position or ())
    return None if plane.times[0] is not None else plane.index


def _is_placed(plane: Plane) -> bool:
    return plane.position is not None and any(plane.orientation or ())


def _normal(plane: Plane) -> np.ndarray:
    normal = np.cross(*np.reshape(plane.orientation or (), (2, 3)))
    return normal / np.linalg.norm(normal)


def _depths(header: Any, n_frames: int) -> list[Any]:
    """Each frame's distance along the normal, in the multi-frame files that precede enhanced ones.

    These are nuclear medicine (PS3.3 C.8.4.15), dose grids and secondary captures.
    """
    if n_frames == 1 or "PerFrameFunctionalGroupsSequence" in header:
        return [None] * n_frames
    for keyword in ("GridFrameOffsetVector", "SliceLocationVector"):
        if offsets := _numbers([header], keyword):
            return [offset - offsets[0] for offset in offsets]
    numbers: Any = _numbers([header], "SliceVector")
    if not (numbers or header.get("FrameIncrementPointer") or _is_cine(header)):
        numbers = range(1, n_frames + 1)
    step = header.get("SpacingBetweenSlices")
    return [(n - 1) * float(step) for n in numbers] if numbers and step else [None] * n_frames


def _time_indices(header: Any, n_frames: int) -> list[Any]:
    """Each frame's time point, in a file that declares itself a time series."""
    vectors = [v for keyword in _TIME_VECTORS if (v := _numbers([header], keyword))]
    if vectors and len(set(indices := list(zip(*vectors, strict=True)))) > 1:
        return indices
    if _is_cine(header):
        return list(range(n_frames))
    frames = header.get("PerFrameFunctionalGroupsSequence") or ()
    stated = [_value(list(_groups(frame)), "TemporalPositionIndex") for frame in frames]
    return stated if len(set(stated)) > 1 else [None] * n_frames


def _is_cine(header: Any) -> bool:
    return any(keyword in header for keyword in _CINE_TAGS)


def _first(dataset: Any, sequence: str) -> Any:
    return next(iter(dataset.get(sequence) or ()), None)


def _groups(item: Any) -> Iterator[Any]:
    """The functional groups of one frame, or those that all frames share."""
    return filter(None, (_first(item, sequence) for sequence in _GROUPS if item is not None))


def _value(datasets: list[Any], keyword: str) -> Any:
    """The first value that any of the datasets has for a tag."""
    return next((v for dataset in datasets if (v := dataset.get(keyword)) not in (None, "")), None)


def _numbers(datasets: list[Any], keyword: str) -> tuple[float, ...] | None:
    value = _value(datasets, keyword)
    return None if value is None else tuple(np.array(value, float, ndmin=1).tolist()) or None
