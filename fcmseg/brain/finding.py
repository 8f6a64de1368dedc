"""The step that registers the atlas, tells the contrast, and strips the skull."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from hashlib import blake2b

import numpy as np

from fcmseg.brain.air import without_fringe
from fcmseg.brain.atlas import reduced_layers
from fcmseg.brain.checks import doubts_of_placement
from fcmseg.brain.contrasts import agree, find_contrast
from fcmseg.brain.extraction import find_border
from fcmseg.brain.placement import MIN_FIT, MIN_SKULL_FIT, Placement, place_atlas, place_by_skull
from fcmseg.brain.registration import Registration, register_atlas, undeformed
from fcmseg.brain.subject import Head, UnclearHead, grid_of
from fcmseg.brain.volume import Volume, transformed
from fcmseg.core.images import MaskedImage
from fcmseg.core.steps import Step
from fcmseg.errors import InputError
from fcmseg.preprocess.border_areas import reaching_border
from fcmseg.runtime.slabs import slabs_of
from fcmseg.runtime.threads import parallel_map

# The field of view, in mm, in which a brain is looked for: along the shortest axis, and any other.
_THINNEST, _NARROWEST, _WIDEST = 40, 70, 700
_FEWEST_SLICES = 8
_SCALP, _BRAIN = (-16.0, -9.0), (0.0, np.inf)  # depths under the atlas's surface, in mm
_MOST_REMEMBERED = 32  # scans of a pooled fit. Each takes about 12 MB.
_SPARSE = np.s_[::3, ::3, ::3]


@dataclass(frozen=True)
class _Search:
    """The slow results for one working copy. Each is computed when it is first asked for."""

    scan: Volume

    @cached_property
    def placement(self) -> Placement:
        return place_atlas(self.scan)

    @cached_property
    def registration(self) -> Registration:
        return register_atlas(self.scan, self.placement)

    @cached_property
    def border(self) -> Volume:
        return find_border(self.scan, self.registration)

    @cached_property
    def by_skull(self) -> Volume | None:
        """The brain's border without the tissues' help, or None if this is no head."""
        placement = place_by_skull(self.scan)
        if placement.fit < MIN_SKULL_FIT:
            return None
        # Here the networks cannot tell the dura from the brain, so no rim is added for it.
        return find_border(self.scan, undeformed(placement), rim=0)


@dataclass(frozen=True)
class FindBrain(Step):
    """Register the atlas, and narrow the mask to the brain unless the user has given one.

    With a `contrast`, a volume that is no brain scan of that contrast is refused. Without one, it
    passes unchanged. So does an image that the atlas cannot be tried on, such as a slice. A head
    whose tissues cannot be told apart gets a mask and a warning.
    """

    stage = "foreground"

    contrast: str | None
    _searches: dict[bytes, _Search] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def apply(self, part: MaskedImage, measured: None) -> MaskedImage:
        if part.mask_given and part.mask is None:
            if self.contrast:
                raise InputError(f"{part.name}: contrast needs a brain, but mask=False keeps all")
            return part
        if not _could_hold_a_brain(part):
            is_volume = part.affine is not None and min(part.shape) >= _FEWEST_SLICES
            if self.contrast and is_volume:
                return _unchecked(part, "its field of view could not hold a human brain")
            return part
        empty = _empty_voxels(part)
        ranges = np.array([_value_range(grid_of(part, c), empty) for c in range(part.n_channels)])
        search = self._remembered(_working_copy(grid_of(part), empty, *ranges[0].tolist()))
        fit = f"fit {search.placement.fit:.2f}"
        if search.placement.fit >= MIN_FIT:
            return self._with_tissues(part, search, empty, ranges[:, 0])
        if part.mask_given or search.by_skull is None:
            return self._without_atlas(part, f"it does not fit the brain atlas ({fit})")
        doubt = (
            f"this is a head, but its tissues do not fit the atlas ({fit}), as with heavy noise or "
            "a large mass. The brain mask follows only bone and skin, and the classes cannot be "
            "trusted as tissues"
        )
        if self.contrast:
            doubt += "; nor could the contrast be checked"
        return _without_tissues(_inside(part, search.by_skull), doubt)

    def _remembered(self, scan: Volume) -> _Search:
        """A pooled fit loads each scan in several passes, and need register it only once."""
        key = blake2b(scan.values.tobytes() + scan.affine.tobytes()).digest()
        search = self._searches.get(key) or _Search(scan)
        if len(self._searches) < _MOST_REMEMBERED:
            self._searches[key] = search
        return search

    def _with_tissues(
        self, part: MaskedImage, search: _Search, empty: np.ndarray, air: np.ndarray
    ) -> MaskedImage:
        scan, registration, placement = search.scan, search.registration, search.placement
        channels = [grid_of(part, c) for c in range(part.n_channels)]
        contrasts = tuple(map(partial(find_contrast, registration), channels, air))
        shown = f"{contrasts[0].upper()} contrast" if contrasts[0] else "no usual contrast"
        if self.contrast and not agree(self.contrast, contrasts[0]):
            raise InputError(f"{part.name}: is no {self.contrast.upper()} scan; it shows {shown}")
        if part.mask_given and (fault := _fault_of_mask(part, registration)):
            return self._without_atlas(part, fault)
        note = f"the scan fits the brain atlas (fit {placement.fit:.2f}) and shows {shown}"
        warnings = part.warnings + doubts_of_placement(scan, placement)
        part = replace(
            part, affine=channels[0].affine, notes=(*part.notes, note), warnings=warnings
        )
        head = Head(registration, contrasts, air)
        if not part.mask_given and _is_stripped(scan, empty, registration):
            part = without_fringe(
                part.without(reaching_border(empty), "the brain is stripped already")
            )
        elif not part.mask_given:
            part, head = _inside(part, search.border), replace(head, border=search.border)
        if contrasts[0] is None:
            doubt = "this is a brain, but of no usual contrast, so its classes are not named"
            return _without_tissues(part, doubt)
        # The steps that look for a background have nothing left to do.
        return replace(part, mask_given=True, subject=head)

    def _without_atlas(self, part: MaskedImage, cause: str) -> MaskedImage:
        """Go on if the user vouches for the brain, by a mask or an array. Otherwise refuse."""
        if self.contrast is None:
            return replace(part, notes=(*part.notes, f"named no tissues, since {cause}"))
        if part.affine is not None and not part.mask_given:
            raise InputError(
                f"{part.name}: found no brain, since {cause}. If it is one, give a brain mask. "
                "Otherwise leave out the contrast"
            )
        return _unchecked(part, cause)


def _unchecked(image: MaskedImage, cause: str) -> MaskedImage:
    doubt = f"the names of the tissues could not be checked, since {cause}"
    return replace(image, warnings=(*image.warnings, doubt))


def _could_hold_a_brain(image: MaskedImage) -> bool:
    thin, middle, long = np.sort(image.shape * grid_of(image).spacing)
    if image.color or image.markers is not None or min(image.shape) < _FEWEST_SLICES:
        return False
    return bool(thin >= _THINNEST and middle >= _NARROWEST and long <= _WIDEST)


def _empty_voxels(image: MaskedImage) -> np.ndarray:
    """Return the voxels that are missing, or that hold the value of most of the corners."""
    empty = np.ones_like(image.data[..., 0], bool)
    for values in np.moveaxis(image.data, -1, 0):
        corners = np.nan_to_num(values[np.ix_(*[[0, -1]] * 3)].astype(np.float64))
        fill, sample = np.sort(corners, axis=None)[3], np.nan_to_num(values[_SPARSE])
        slack = 1e-4 * np.ptp(np.quantile(sample.astype(np.float64), [0.01, 0.99]))  # for ringing
        if np.count_nonzero(np.abs(corners - fill) <= slack) < 4:
            empty[:] = False
            break
        parallel_map(
            partial(_keep_between, empty, values, fill - slack, fill + slack), slabs_of(empty)
        )
    if image.mask is None:
        return empty
    return empty | (~np.isfinite(image.data).all(axis=-1) if image.mask_given else ~image.mask)


def _keep_between(
    kept: np.ndarray, values: np.ndarray, low: float, high: float, slab: tuple[slice, ...]
) -> None:
    kept[slab] &= (values[slab] >= low) & (values[slab] <= high)


def _value_range(scan: Volume, empty: np.ndarray) -> tuple[float, float]:
    """Return the value that stands for no signal, and nearly the highest value."""
    values, empty = scan.values[_SPARSE].astype(np.float64), empty[_SPARSE]
    low, high = (0, 0) if empty.all() else np.quantile(values[~empty], [0.001, 0.999])
    if empty.any():  # A stripped brain has no air, and its darkest voxels have some signal.
        low = min(low, max(np.median(np.nan_to_num(values[empty], posinf=0, neginf=0)), 0))
    return float(low), float(high)


def _working_copy(scan: Volume, empty: np.ndarray, air: float, top: float) -> Volume:
    """Reduce a scan to 2 mm and to values from 0 to 1. Its empty voxels become air."""
    values = np.empty_like(scan.values, np.float32)

    def scale(slab: tuple[slice, ...]) -> None:
        with np.errstate(all="ignore"):  # Empty voxels may hold anything.
            scaled = np.subtract(scan.values[slab], air, dtype=np.result_type(scan.values, values))
            scaled /= top - air or 1
            np.clip(scaled, 0, 1, out=values[slab])
        np.copyto(values[slab], 0, where=empty[slab])

    parallel_map(scale, slabs_of(values))
    return scan.with_values(values).reduced(2)


def _layer_share(where: Volume, registration: Registration, depths: tuple[float, float]) -> float:
    """Return the share of true voxels between two depths of the atlas, above the skull's base."""
    depth = reduced_layers(4, 2)[1]
    points = depth.positions((depth.values > depths[0]) & (depth.values < depths[1]))
    points = transformed(registration.placement.transform, points[:, points[2] > -30])
    voxels = np.rint(transformed(np.linalg.inv(where.affine), points)).astype(int)
    inside = ((voxels >= 0) & (voxels < np.array(where.values.shape)[:, None])).all(axis=0)
    return float(where.values[tuple(voxels[:, inside])].sum() / max(inside.sum(), 1))


def _fault_of_mask(image: MaskedImage, registration: Registration) -> str | None:
    """Say why the user's mask is no mask of a brain, or of a good part of one."""
    assert image.mask is not None
    mask = grid_of(image).with_values(image.mask)
    if _layer_share(mask, registration, _SCALP) > 0.5:
        return "the mask takes in the scalp"
    if _layer_share(mask, registration, _BRAIN) < 0.25:
        return "the mask holds only a small part of the brain"
    return None


def _is_stripped(scan: Volume, empty: np.ndarray, registration: Registration) -> bool:
    # Resampling leaves faint values around a stripped brain.
    lit = scan.with_values(scan.values > 0.02 + np.quantile(scan.values[_SPARSE], 0.3))
    return bool(
        np.count_nonzero(empty) > 0.1 * empty.size and _layer_share(lit, registration, _SCALP) < 0.2
    )


def _inside(image: MaskedImage, border: Volume) -> MaskedImage:
    grid, outside = grid_of(image), np.ones(image.shape, bool)
    if (border.values > 0).any():
        box = grid.box_around(border.positions(border.values > 0), border.spacing.sum())
        outside[box] = border.on_grid(grid.cropped(box)) <= 0
    volume = (outside.size - np.count_nonzero(outside)) * grid.voxel_ml
    note = f"found the brain and left out the rest of the head; the mask holds {volume:.0f} ml"
    return image.without(outside, note)


def _without_tissues(image: MaskedImage, doubt: str) -> MaskedImage:
    """Keep the brain mask, but give the later steps no atlas to go by."""
    warnings = (*image.warnings, doubt)
    return replace(image, mask_given=True, warnings=warnings, subject=UnclearHead())
