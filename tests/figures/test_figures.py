import io
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from handmade import handmade
from matplotlib.figure import Figure
from matplotlib.text import Text

from fcmseg.figures import FIGURES
from fcmseg.figures.canvas import OUTLINE
from fcmseg.palette import label_colors

RNG = np.random.default_rng(0)
NAMES = (r"$\broken{$", "_hidden")


@pytest.fixture(scope="module")
def volume():
    data = RNG.uniform(0, 100, (20, 30, 8))
    data[0] = np.nan
    geometry = {"affine": np.diag([1.0, 1, 5, 1]), "spacing": (1, 1, 5), "unit": "mm"}
    return replace(handmade(data, [20, 70], np.isfinite(data), **geometry), class_names=NAMES)


@pytest.fixture(scope="module")
def photo():
    pixels = RNG.integers(0, 256, (20, 30, 3), np.uint8)
    return handmade(pixels, [[200, 0, 0], [90, 200, 250]], color=True)


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FIGURES)
def test_each_figure_renders_and_draws_into_the_users_axes(kind, volume, photo):
    settings = matplotlib.rcParams.copy()
    volume.plot(kind).savefig(io.BytesIO(), dpi=30)
    figure = Figure()
    untouched, ax = figure.subplots(1, 2)
    assert photo.plot(kind, ax=ax) is figure
    assert ax.has_data()
    assert not untouched.has_data()
    assert dict.__eq__(matplotlib.rcParams, settings)


def test_a_volume_has_sides_a_scale_bar_names_and_true_aspect(volume):
    figure = volume.plot("overlay")
    assert {"L", "R", "P", "A", "5 mm", *NAMES} <= texts(figure)
    sizes = [np.abs(np.diff(picture.get_extent())[::2]) for picture in figure.axes[0].images]
    np.testing.assert_allclose(sizes, [[20, 30], [20, 40], [30, 40]])
    assert len(volume.plot("montage", slices=4).axes[0].images) == 4


def test_a_single_picture_keeps_pixel_coordinates_and_label_colors(photo):
    (picture,) = photo.plot("overlay", alpha=1).axes[0].images
    assert picture.get_extent() == [-0.5, 29.5, 19.5, -0.5]
    np.testing.assert_array_equal(picture.get_array(), label_colors()[photo.labels])


def test_pictures_show_the_results_values(photo):
    def shown(kind):
        return [picture.get_array() for picture in photo.plot(kind).axes[0].images]

    np.testing.assert_array_equal(shown("memberships"), photo.memberships)
    np.testing.assert_array_equal(shown("uncertainty")[0], photo.uncertainty)
    np.testing.assert_array_equal(shown("painted")[0], photo.centers[photo.labels - 1])
    marked = (shown("ambiguous")[0] == [255, 0, 200]).all(-1)
    np.testing.assert_array_equal(marked, photo.memberships.max(0) < 0.6)


def test_the_membership_curve_follows_the_formula():
    result = handmade(np.tile(np.arange(11), (6, 1)), [2, 8])
    x, y = result.plot("histogram").axes[1].lines[0].get_data()
    assert dict(zip(x, y, strict=True))[4] == pytest.approx(0.8)


@pytest.mark.parametrize(("suffix", "mark"), [("png", b"PNG"), ("pdf", b"PDF"), ("svg", b"xml")])
def test_formats(photo, tmp_path, suffix, mark):
    photo.plot().savefig(tmp_path / f"figure.{suffix}")
    assert mark in (tmp_path / f"figure.{suffix}").read_bytes()[:8]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("pie", {}, "use one of overview"),
        ("histogram", {"channel": 3}, "channels run from 0 to 2"),
        ("montage", {"slices": 0}, "1 or more"),
    ],
)
def test_bad_options(photo, kind, options, message):
    with pytest.raises(ValueError, match=message):
        photo.plot(kind, **options)


def test_listing_the_figures_imports_nothing_slow():
    code = "import sys, fcmseg.figures; assert not {'matplotlib', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_pdf_embeds_truetype_fonts(photo):
    photo.plot("overlay").savefig(pdf := io.BytesIO(), format="pdf")
    assert b"/FontFile2" in pdf.getvalue()
    assert b"/Type3" not in pdf.getvalue()


@pytest.fixture(scope="module")
def small_brain():
    data, inside = RNG.uniform(0, 100, (60, 60, 60)), np.zeros((60, 60, 60), bool)
    inside[10:21, 30:41, 40:51] = True
    affine = np.diag([2.0, 2, 2, 1]) - 50 * np.eye(4, k=3)
    result = handmade(data, [20, 50, 80], inside, affine=affine, spacing=(2, 2, 2), unit="mm")
    return replace(result, class_names=(names := ("WM", "GM", "CSF")), colors=label_colors(names))


def test_a_scan_is_cropped_outlined_and_placed_in_millimeters(small_brain):
    figure = small_brain.plot("overlay")
    assert {"axial: z = 90 mm", "coronal: y = 70 mm", "sagittal: x = -18 mm"} <= texts(figure)
    assert [picture.get_array().shape[:2] for picture in figure.axes[0].images] == [(13, 13)] * 3
    assert len(figure.axes[0].collections) == 3
    assert (small_brain.overlay() == OUTLINE).all(axis=-1).any()


def test_csf_keeps_its_color_as_the_last_label(small_brain):
    shown = small_brain.plot("overlay", alpha=1, slices=1).axes[0].images[0].get_array()
    csf = np.rot90(small_brain.labels[9:22, 29:42, 45]) == 3
    assert (shown[csf] == label_colors()[1]).all()


def test_every_band_counts_toward_the_picture():
    bands = np.zeros((8, 8, 9))
    bands[:, 4:, 8] = 1
    shown = handmade(bands, [[0] * 9, [0] * 8 + [1]]).plot("image").axes[0].images[0].get_array()
    assert (shown[0, 0, 2], shown[0, -1, 2]) == (0, 255)
