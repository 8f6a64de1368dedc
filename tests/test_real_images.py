"""Each rule of the defaults has a set of real images that it helps, and whose score it must keep.

The limits lie between the scores with the rule and without it.
"""

import numpy as np
import pytest
from lab_accuracy import dice
from markers_accuracy import read_set, strokes
from markers_features import f1
from PIL import Image

import fcmseg

pytestmark = pytest.mark.filterwarnings("ignore::fcmseg.FitWarning")


def test_few_photos_are_taken_for_objects_under_uneven_light(data):
    """This needs the test for clear classes, that for a flat ground, and both tests of the hue."""
    photos = [Image.open(path) for path in sorted((data / "bsds500-val").glob("*.jpg"))]
    gray = [fcmseg.segment(photo.convert("L"), 2).model.method.shading for photo in photos]
    color = [fcmseg.segment(photo, 3).model.method.shading for photo in photos]
    assert gray.count("none") >= 41
    assert color.count("none") == 50


def test_shading_is_also_judged_on_the_root_of_the_brightness(data):
    pairs = read_set(data / "lab/nuclei-u2os")[:8]
    model = fcmseg.fit([image for image, _ in pairs], 2)
    assert np.mean([dice(model.segment(image).labels, truth) for image, truth in pairs]) > 0.935


def test_the_root_must_gain_something_to_be_chosen(data):
    pairs = read_set(data / "kinds/ultrasound")
    assert np.mean([dice(fcmseg.segment(image, 2).labels, truth) for image, truth in pairs]) > 0.33


@pytest.mark.parametrize(
    ("name", "least"), [("lab/nuclei-u2os", 0.94), ("kinds/clouds", 0.82), ("lab/blood-2", 0.71)]
)
def test_the_automatic_count_passes_over_ripples_and_blurred_edges(data, name, least):
    pairs = read_set(data / name)[:6]
    assert np.mean([dice(fcmseg.segment(im, "auto").labels, truth) for im, truth in pairs]) > least


@pytest.mark.parametrize(("name", "least"), [("nuclei-u2os", 0.932), ("nuclei-3t3", 0.889)])
def test_objects_need_their_blur_their_lobes_and_those_at_the_edge(data, name, least):
    pairs = read_set(data / "lab" / name, "instances")
    assert np.mean([f1(fcmseg.segment(im, 2).objects(2).labels, own) for im, own in pairs]) > least


@pytest.mark.parametrize(("name", "least"), [("cracks", 0.425), ("worms", 0.59)])
def test_markers_weigh_their_filters_twice_and_sharply(data, name, least):
    pairs, scores = read_set(data / "kinds" / name)[:6], []
    for seed, (marked, truth) in enumerate(pairs[:2]):
        model = fcmseg.fit([marked], markers=[strokes(truth, seed)])
        for image, own in pairs:
            found = model.segment(image).labels == 2
            scores.append(2 * (found & (own == 2)).sum() / (found.sum() + (own == 2).sum()))
    assert np.mean(scores) > least
