"""What a step of the pipeline is."""

from typing import Any, ClassVar, Final, Literal

from fcmseg.core.chunks import Index

Stage = Literal["foreground", "normalize", "denoise"]

#: What `Step.measure` returns for an image that does not need the step.
SKIP: Final = object()


class Step:
    """One thing that is done to an image before it is clustered.

    A step measures the whole image once, and then changes each part of it on its own. So the same
    code serves an image in memory, which has one part, and an image in chunks.

    Attributes
    ----------
    stage : "foreground", "normalize" or "denoise"
        When the step runs. A foreground step narrows the mask of a `MaskedImage`. A normalize step
        changes its values, after it is cropped to the mask. A denoise step changes a
        `FeatureImage`.
    halo : int or None
        How many pixels `apply` looks beyond the one that it changes. None means that the step
        needs the whole image at once, so chunks are refused.
    survey : callable or None
        A function that `measure` is likely to `map` over the unchanged gray image, with no halo.
        The first pass over chunks calls it ahead, which saves reading the image again.
    kept_for_counting : bool
        `n_classes="auto"` counts the features that this denoise step leaves. If a method has no
        such step, they are denoised by `Denoise` instead.

    Examples
    --------
    >>> from dataclasses import replace
    >>> class SubtractMinimum(Step):
    ...     stage, halo = "normalize", 0
    ...
    ...     def measure(self, image):
    ...         return min(image.map(lambda part: part.data.min()))
    ...
    ...     def apply(self, part, measured):
    ...         return replace(part, data=part.data - measured)
    """

    stage: ClassVar[Stage]
    halo: int | None = None
    survey: ClassVar[Any] = None
    kept_for_counting: ClassVar[bool] = False

    def measure(self, image: Any) -> Any:
        """Return what `apply` needs to know of the whole image, or `SKIP`.

        `image` is a `Parts`. Each call of its `map` is one pass over the image.
        """
        return None

    def for_chunk(self, measured: Any, index: Index) -> Any:
        """Return what one chunk needs of the measurement. That is all of it, unless it is large."""
        return measured

    def apply(self, part: Any, measured: Any) -> Any:
        """Return the changed `MaskedImage` or `FeatureImage`, with the same shape."""
        raise NotImplementedError
