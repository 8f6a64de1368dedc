"""What can be saved, and in which format."""

from collections.abc import Collection, Iterable

from fcmseg.errors import InputError
from fcmseg.figures import FIGURES
from fcmseg.image import Image
from fcmseg.io.formats import writer_of

DEFAULT_SAVE = ("labels", "memberships", "overlay")

# What `save` calls a stack of maps, and what each map's file is called.
CLASS_MAPS = {
    "memberships": "membership",
    "fractions": "fraction",
    "typicalities": "typicality",
    "lower": "lower",
    "upper": "upper",
}
ONE_MAP = ("labels", "uncertainty", "mask")
_FIGURE_FORMATS = ("png", "pdf", "svg")


def checked_save(
    save: str | Iterable[str], own_maps: Collection[str], own_figures: Collection[str]
) -> tuple[str, ...]:
    """Return the outputs that `save` names, as a list or with commas."""
    words = save.split(",") if isinstance(save, str) else save
    kinds = tuple(dict.fromkeys(word.strip() for word in words if word.strip()))
    maps = dict.fromkeys([*ONE_MAP, "overlay", *CLASS_MAPS, *filter(str.isidentifier, own_maps)])
    for kind in kinds:
        if kind not in maps:
            figures, (figure, _, extension) = [*FIGURES, *own_figures], kind.partition(".")
            if figure not in figures or extension not in ("", *_FIGURE_FORMATS):
                raise InputError(
                    f"cannot save {kind!r}; choose from {', '.join(maps)}, or the figures "
                    f"{', '.join(figures)} with .png, .pdf or .svg"
                )
    return kinds


def extension_for(image: Image, format: str | None) -> str:
    flat = len(image.shape) == 2
    if format is not None:
        extension = checked_format(format)
        if extension == "png" and not flat:
            raise InputError(f"{image.name} is a volume, which PNG cannot hold; choose tif")
        return extension
    if image.family == "medical" and not (flat and image.affine is None and image.header is None):
        return "nii.gz"
    if image.family == "array" and image.path:
        return "npy"
    return "png" if flat and image.family != "tiff" else "tif"


def checked_format(format: str) -> str:
    extension = format.lower().lstrip(".").replace("tiff", "tif")
    if extension != "zarr":
        writer_of(extension)
    return extension
