"""Models that a user has edited or reformatted."""

import json
import re
from functools import cache

import numpy as np
import pytest
from commands import BANDS, picture
from edits import LAYOUTS, edited, edits_of
from hypothesis import given, settings
from hypothesis import strategies as st

import fcmseg

COLOR = np.random.default_rng(0).normal(BANDS[..., None] * [60, 40, 20], 3).astype("u1")
OPTIONS = {
    "lab": {"method": "fcm"},
    "hsv": {"method": "fcm", "features": "hsv"},  # These centers cannot be turned back to values.
    "with state": {"method": "gk", "features": "raw"},
    "with a tone": {"method": fcmseg.methods.Spatial(tone="sqrt")},
}


@cache
def fitted(kind):
    return json.loads(json.dumps(fcmseg.fit([COLOR], **OPTIONS[kind]).to_dict()))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "mine.json"


@pytest.mark.filterwarnings("ignore::fcmseg.FitWarning")
@settings(max_examples=300)
@given(data=st.data(), kind=st.sampled_from(list(OPTIONS)))
def test_an_edit_is_refused_by_file_and_field_or_gives_a_working_model(path, data, kind):
    place, value = data.draw(edits_of(fitted(kind)))
    path.write_text(json.dumps(edited(fitted(kind), place, value)))
    try:
        model = fcmseg.load_model(path)
    except fcmseg.InputError as error:
        assert str(path) in str(error) and re.search(rf"`{place[0]}\b", str(error))
    else:
        np.testing.assert_allclose(model.values, fitted(kind)["values"], atol=1e-3)
        np.testing.assert_allclose(model.segment(COLOR).memberships.sum(axis=0), 1, atol=1e-4)


@pytest.mark.parametrize("kind", ["lab", "hsv"])
def test_edited_values_cannot_make_the_table_disagree_with_the_labels(path, kind):
    path.write_text(json.dumps(fitted(kind) | {"values": fitted(kind)["values"][::-1]}))
    with pytest.raises(fcmseg.InputError, match=r"mine\.json.*`values` does not agree"):
        fcmseg.load_model(path)


def test_edited_values_are_noticed_in_a_model_of_format_1(path, samples):
    stored = json.loads((samples.parent / "tests/stored/model_format_1.json").read_text())
    path.write_text(json.dumps(stored | {"values": stored["values"][::-1]}))
    with pytest.raises(fcmseg.InputError, match="`values` does not agree"):
        fcmseg.load_model(path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_reformatted_model_works_and_is_still_known_as_one(run, tmp_path, layout):
    (tmp_path / "m.json").write_bytes(LAYOUTS[layout](fitted("hsv")))
    np.testing.assert_array_equal(fcmseg.load_model("m.json").segment(COLOR).labels, BANDS)
    picture("a.png")
    run("fit a.png -o m.json -c 2 --method fcm")
    assert fcmseg.load_model("m.json").n_classes == 2


def test_text_does_not_pass_for_a_switch(path):
    path.write_text(json.dumps(fitted("lab") | {"method": {"name": "mri", "bias": "false"}}))
    with pytest.raises(fcmseg.InputError, match=r"`method\.bias`"):
        fcmseg.load_model(path)
