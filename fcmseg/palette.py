"""Label colors by class name, for figures that are drawn without a result."""

from collections.abc import Sequence

import numpy as np

from fcmseg.brain.findings import Brain


def label_colors(class_names: Sequence[str] = ()) -> np.ndarray:
    """Return the RGB color of each label. A result has its own table in `colors`.

    Parameters
    ----------
    class_names : sequence of str
        CSF, GM and WM keep their colors, whichever labels they have.

    Returns
    -------
    ndarray of uint8, (256, 3)
        Row `label` is that label's color, and row 0 is black. It is read-only.

    Examples
    --------
    >>> label_colors(["WM", "GM", "CSF"])[3].tolist() == label_colors()[1].tolist()
    True
    """
    return Brain.colors(class_names if sorted(class_names) == sorted(Brain.classes) else ())
