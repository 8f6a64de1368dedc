"""Finds the results whose classes are far from those of the other images in their folder.

A fit that went wrong is often sure of itself: one speck of dirt takes a whole class, and every
pixel has a clear membership. What shows it is that the other images look different. The test is the
modified z-score (Iglewicz and Hoaglin, How to Detect and Handle Outliers, 1993), on each class's
center and on the log odds of its share.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from fcmseg.batch.results import Saved

# Iglewicz and Hoaglin's limit of 3.5 standard deviations, in median absolute deviations.
_LIMIT = 3.5 / 0.6745
# The median and its deviation say little about fewer images.
_FEWEST_IMAGES = 5
# However alike the images are, a share is not far off until its odds differ by this factor, nor
# is a center until it has moved by this share of the way to the next class. A factor of 2 also
# warned of good results among real micrographs, and found no more bad ones.
_LEAST_ODDS_RATIO = 3.0
_LEAST_SHIFT = 0.25
# A change of exposure by up to this factor is divided out first. It is common, and harms no fit.
_MOST_GAIN = 2.0


def flag_outliers(results: list[Saved]) -> None:
    """Set each result's `distance`, and add a warning where that is 1 or more."""
    for group in _groups(results):
        if len(group) >= _FEWEST_IMAGES and len(group[0].record["classes"]) > 1:
            for result, distance, warning in (*_by_share(group), *_by_center(group)):
                if distance >= 1 > result.distance:
                    result.warnings.append(f"{warning}; {_advice(result)}")
                result.distance = max(result.distance, distance)


def _groups(results: list[Saved]) -> Iterable[list[Saved]]:
    """The comparable results of each input folder. Small folders, as of subjects, are joined."""
    sizes, groups = Counter(result.folder for result in results), defaultdict(list)
    for result in results:
        record, classes = result.record, result.record["classes"]
        folder = result.folder if sizes[result.folder] >= _FEWEST_IMAGES else None
        kind = (record["method"], len(record["shape"]), len(classes[0]["center"]))
        names = tuple(record.get("meanings") or (row["name"] for row in classes))
        groups[folder, kind, names, record["input"].get("model_checksum")].append(result)
    return groups.values()


def _by_share(group: list[Saved]) -> Iterator[tuple[Saved, float, str]]:
    shares = _column(group, "share")
    pixels = _column(group, "pixels") + 0.5  # An empty class must have finite odds.
    log_odds = np.log(pixels / np.maximum(pixels.sum(axis=1, keepdims=True) - pixels, 0.5))
    deviations = np.abs(log_odds - np.median(log_odds, axis=0))
    usual = np.median(shares, axis=0)
    for i, distances in enumerate(_scaled(deviations, np.log(_LEAST_ODDS_RATIO))):
        # Of two classes that are equally far off, the smaller one is the object of interest.
        k = int(np.argmax(distances - 1e-6 * usual))
        name = group[i].record["classes"][k]["name"]
        text = f"{name} fills {shares[i, k]:.1%} of it, but about {usual[k]:.1%} of the others"
        yield group[i], float(distances[k]), text


def _by_center(group: list[Saved]) -> Iterator[tuple[Saved, float, str]]:
    centers = np.nan_to_num(_column(group, "center"))  # (images, classes, channels)
    scaled = centers / (np.abs(centers).max() or 1)  # Their squares must not overflow.
    usual = np.median(scaled, axis=0)
    gains = (scaled * usual).sum(axis=(1, 2)) / (np.square(usual).sum() or 1)  # least squares
    most = 1e9 if group[0].record.get("own_scale") else _MOST_GAIN
    scaled /= gains.clip(1 / most, most)[:, None, None]
    gaps = np.linalg.norm(usual[:, None] - usual, axis=-1) + np.diag([np.inf] * len(usual))
    deviations = np.linalg.norm(scaled - usual, axis=-1)
    typical = np.median(centers, axis=0)
    for i, distances in enumerate(_scaled(deviations, _LEAST_SHIFT * gaps.min(axis=1))):
        k = int(np.argmax(distances))
        channel = np.argmax(np.abs(scaled[i, k] - usual[k]))
        name = group[i].record["classes"][k]["name"]
        where = f" in channel {channel + 1}" if centers.shape[-1] > 1 else ""
        found, expected = centers[i, k, channel], typical[k, channel]
        text = f"the center of {name} is {found:.3g}{where}, but about {expected:.3g} in the others"
        yield group[i], float(distances[k]), text


def _column(group: list[Saved], key: str) -> np.ndarray:
    return np.array([[row[key] for row in result.record["classes"]] for result in group], float)


def _scaled(deviations: np.ndarray, least: np.ndarray | float) -> np.ndarray:
    """Each image's deviations from the median, over the limit at which they give a warning."""
    return deviations / np.maximum(np.maximum(_LIMIT * np.median(deviations, axis=0), least), 1e-12)


def _advice(result: Saved) -> str:
    if result.record["input"].get("model_checksum"):
        return "check its overlay, and if it was lit or stained differently, segment it alone"
    if result.record.get("own_scale"):
        return "check its overlay and its mask, and give a better one with --mask"
    return (
        "check its overlay; leave out debris with --mask, or if it lacks a class, "
        "share the classes with --pooled"
    )
