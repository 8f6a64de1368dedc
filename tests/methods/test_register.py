"""A method from outside the package works wherever one of ours does."""

import sys
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
import tifffile

import fcmseg
from fcmseg.cli import main
from fcmseg.methods import METHODS, SKIP, Method, Spatial, Step, register

TRUTH = np.tile(np.repeat([1, 2, 3], 5), (90, 8))
RAMP = np.linspace(0, 100, 90)[:, None]
IMAGE = 60.0 * TRUTH + RAMP + np.random.default_rng(0).normal(0, 1, TRUTH.shape)
IMAGE[:, :15] = -500


class LeaveOutNegatives(Step):
    stage, halo = "foreground", 0

    def measure(self, image):
        return None if any(image.map(lambda part: (part.data < 0).any())) else SKIP

    def apply(self, part, measured):
        return part.without(part.data[..., 0] < 0, "left out negative values")


class SubtractRamp(Step):
    """Fit a line to the values along Y, by least squares."""

    stage, halo = "normalize", 0

    @staticmethod
    def rows(part):
        return np.indices(part.shape)[1] + part.origin[1]

    def moments(self, part):
        inside = True if part.mask is None else part.mask[part.core]
        y, value = self.rows(part)[part.core], part.data[part.core][..., 0]
        return np.array([np.sum(x, where=inside) for x in (y * 0 + 1, y, y * y, value, y * value)])

    def measure(self, image):
        n, y, yy, value, y_value = sum(image.map(self.moments))
        return (n * y_value - y * value) / (n * yy - y * y)

    def apply(self, part, measured):
        ramp = measured * self.rows(part)
        return replace(part, data=part.data - ramp[..., None], maps={"ramp": ramp})


@dataclass(frozen=True, kw_only=True)
class Leveled(Method):
    name = "leveled"
    maps: ClassVar = {"ramp": 0, "margin": 0}

    power: float = 1.0

    @property
    def steps(self):
        return SubtractRamp(), LeaveOutNegatives()  # Their stages decide the order.

    def assign(self, features, fit):
        maps = super().assign(features, fit)
        return replace(maps, extra={"margin": np.ptp(maps.memberships, axis=0) ** self.power})


@pytest.fixture
def registered():
    yield register(Leveled)
    del METHODS["leveled"]


@pytest.fixture(params=["memory", "chunks"])
def image(request):
    if request.param == "memory":
        return IMAGE
    return pytest.importorskip("dask.array").from_array(IMAGE, (40, 50))


def check(result):
    np.testing.assert_array_equal(result.labels, np.where(IMAGE < 0, 0, TRUTH))
    np.testing.assert_allclose(result.centers.ravel(), [60, 120, 180], atol=0.2)
    np.testing.assert_allclose(result.maps["ramp"][:, 50], RAMP[:, 0], atol=0.2)
    np.testing.assert_allclose(result.maps["margin"], np.ptp(result.memberships, axis=0) ** 2, 1e-5)
    assert result.notes == ("left out negative values",)


def test_its_steps_and_maps_go_through_segment_and_a_stored_model(image, registered, tmp_path):
    result = fcmseg.segment(image, method=Leveled(power=2))
    check(result)
    assert result.summary()[0]["pixels"] == (TRUTH[:, 15:] == 1).sum()
    fcmseg.fit([image, IMAGE], method=Leveled(power=2)).save(tmp_path / "model.json")
    check(fcmseg.load_model(tmp_path / "model.json").segment(image))


def test_its_maps_are_saved(image, tmp_path):
    result = fcmseg.segment(image, method=Leveled())
    ramp, margin, _ = result.save(tmp_path, save="ramp,margin")
    read = tifffile.imread if ramp.suffix == ".tif" else pytest.importorskip("zarr").open_array
    np.testing.assert_allclose(read(ramp)[:], result.maps["ramp"], rtol=1e-6)
    np.testing.assert_allclose(read(margin)[:], result.maps["margin"], rtol=1e-6)


def test_an_entry_point_makes_it_known_to_the_command(tmp_path, monkeypatch):
    (info := tmp_path / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[fcmseg.methods]\nleveled = plugin:Leveled\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "plugin", sys.modules[__name__])
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", IMAGE)
    with pytest.raises(SystemExit, match="0"):
        main(["segment", "a.npy", "-o", "out", "--method", "leveled", "--save", "ramp"])
    del METHODS["leveled"]
    np.testing.assert_allclose(np.load("out/a_ramp.npy")[:, 50], RAMP[:, 0], atol=0.2)


def test_a_model_of_an_unregistered_method_says_what_to_do(tmp_path):
    fcmseg.fit([IMAGE], method=Leveled()).save(tmp_path / "model.json")
    with pytest.raises(ValueError, match=r"'leveled' is unknown .*; first import .*register"):
        fcmseg.load_model(tmp_path / "model.json")


def test_a_method_cannot_pass_for_another():
    class Nameless(Spatial):
        pass

    class Impostor(Method):
        name = "fcm"

    with pytest.raises(ValueError, match="its own name"):
        register(Nameless)
    with pytest.raises(ValueError, match="is taken"):
        register(Impostor)
    with pytest.raises(ValueError, match="would load as Spatial"):
        fcmseg.fit([IMAGE], method=Nameless()).to_dict()


def test_a_step_that_states_no_halo_refuses_chunks():
    class Silent(Step):
        stage = "normalize"

    class Whole(Method):
        name, steps = "whole", (Silent(),)

    with pytest.raises(ValueError, match="'whole' cannot run in chunks"):
        fcmseg.segment(pytest.importorskip("dask.array").from_array(IMAGE), method=Whole())
