"""The chunked path gives what the in-memory path gives."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage
from volumes import agreement, phases

import fcmseg
from fcmseg.features.scaler import Features
from fcmseg.io.store import RawFile
from fcmseg.methods import METHODS
from fcmseg.pipeline import sources
from fcmseg.pipeline.chunks import planning
from fcmseg.pipeline.method import halo_of
from fcmseg.preprocess import smoothing

da = pytest.importorskip("dask.array")


@pytest.fixture(scope="module")
def volume():
    return phases()


@pytest.mark.parametrize("method", ["fcm", "spatial"])
@pytest.mark.parametrize(
    "chunks", [(30, 35, 32), (1, -1, -1), (-1, 33, 50), ((7, 41, 12), (69, 1), (20, 44))]
)
def test_labels_match_memory_for_any_chunks(volume, method, chunks, monkeypatch):
    monkeypatch.setattr(planning, "CHUNK_BYTES", 5e6)
    lazy = fcmseg.segment(da.from_array(volume, chunks), method=method)
    whole = fcmseg.segment(volume, method=method)
    assert lazy.labels.npartitions > 1
    assert agreement(lazy, whole) > 0.9999
    np.testing.assert_allclose(lazy.centers, whole.centers, atol=0.02)
    np.testing.assert_allclose(lazy.memberships, whole.memberships, atol=2e-3)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"fcm", "spatial"}))
def test_each_method_matches_memory_or_refuses_at_once(method):
    image = phases((70, 90))
    if halo_of(METHODS[method]()) is None:
        unreadable = da.from_array(image).map_blocks(lambda block: 1 / 0, meta=image)
        with pytest.raises(ValueError, match=f"'{method}' cannot run in chunks; use one of .*fcm"):
            fcmseg.segment(unreadable, method=method)
        return
    lazy = fcmseg.segment(da.from_array(image, (40, 50)), method=method)
    whole = fcmseg.segment(image, method=method)
    assert agreement(lazy, whole) > 0.999
    assert {k: v.shape for k, v in lazy.maps.items()} == {k: v.shape for k, v in whole.maps.items()}


@pytest.mark.parametrize("option", [{"features": "texture"}, {"markers": np.ones((9, 9))}])
def test_options_that_need_the_whole_image_are_refused(option):
    with pytest.raises(ValueError, match=r"cannot be \w+ in chunks"):
        fcmseg.segment(da.ones((9, 9)), **option)


@pytest.mark.parametrize("method", ["fcm", "spatial"])
def test_a_class_in_one_chunk_is_found(volume, method):
    image = volume.copy()
    image[34:56, 40:66, 36:60] = np.random.default_rng(1).normal(400, 10, (22, 26, 24))
    labels = fcmseg.segment(da.from_array(image, (30, 35, 32)), 4, method=method).labels.compute()
    assert ((labels == 4) == (image > 300)).mean() > 0.9999


def test_few_values_in_constant_chunks():
    image = np.zeros((40, 40), np.uint8)
    image[20:], image[3, 3] = 9, 200
    labels = fcmseg.segment(da.from_array(image, 10), method="fcm").labels.compute()
    np.testing.assert_array_equal(labels, np.searchsorted([0, 9, 200], image) + 1)
    with pytest.raises(ValueError, match="is constant"):
        fcmseg.segment(da.ones((40, 40), chunks=10))
    with pytest.raises(ValueError, match="no pixel to segment"):
        fcmseg.segment(da.from_array(image, 10), mask=np.zeros((40, 40)))


@pytest.mark.parametrize("lazy_mask", [False, True])
def test_mask_and_missing_values(volume, lazy_mask):
    image, mask = volume.copy(), np.zeros(volume.shape, bool)
    mask[5:40, 10:60, :30], image[20, 20:40] = True, np.nan
    given = da.from_array(mask, 17) if lazy_mask else mask
    lazy = fcmseg.segment(da.from_array(image, (30, 35, 32)), mask=given)
    np.testing.assert_array_equal(lazy.labels > 0, mask & np.isfinite(image))
    assert agreement(lazy, fcmseg.segment(image, mask=mask)) > 0.9999
    with pytest.raises(ValueError, match=r"mask has shape \(59, 70, 64\)"):
        fcmseg.segment(da.from_array(image), mask=given[1:])


@pytest.mark.parametrize("shape", [(150, 170), (60, 70, 64)])
def test_padding_is_followed_through_the_chunks(shape):
    relief = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=shape), 3)
    zero = ~ndimage.binary_erosion(np.ones(shape), iterations=4)
    zero |= relief > np.quantile(relief, 0.7 if len(shape) == 2 else 0.9)
    image = np.where(zero, 0, phases(shape))
    lazy, whole = fcmseg.segment(da.from_array(image, 30)), fcmseg.segment(image)
    assert 0 < (whole.labels == 0).sum() < zero.sum()  # enclosed zeros are data
    np.testing.assert_array_equal(lazy.labels == 0, whole.labels == 0)
    assert agreement(lazy, whole) > 0.9999
    assert lazy.notes == whole.notes
    assert fcmseg.segment(da.from_array(image, 30), mask=False).labels.min().compute() == 1


@pytest.mark.filterwarnings("ignore:.*class 3 is empty")
@pytest.mark.parametrize("kind", ["gray corner", "all gray", "dark 16-bit corner", "alpha"])
def test_color_is_decided_for_the_whole_image(kind):
    gray = phases((120, 130)).clip(0, 255).astype(np.uint8)
    image = np.dstack([gray, gray, gray] if kind == "all gray" else [gray, 255 - gray, gray // 2])
    image[:60, :60] = gray[:60, :60, None]
    if kind == "dark 16-bit corner":
        image = image * np.uint16(200)
        image[:60, :60] //= 256
    elif kind == "alpha":
        image = np.dstack([image, np.triu(np.full_like(gray, 255), -40)])
    lazy, whole = fcmseg.segment(da.from_array(image, (40, 40, 1)), 4), fcmseg.segment(image, 4)
    assert agreement(lazy, whole) > 0.999
    np.testing.assert_allclose(lazy.centers, whole.centers, rtol=2e-3, atol=0.1)
    assert (abs(lazy.overlay().astype(int) - whole.overlay()) > 1).mean() < 1e-3


@pytest.mark.parametrize("options", [{"position": 0.5}, {"scaling": "zscore"}])
def test_scaled_and_position_features(volume, options):
    features = Features(**options)
    lazy = fcmseg.segment(da.from_array(volume, 35), features=features)
    assert agreement(lazy, fcmseg.segment(volume, features=features)) > 0.999


def test_channels_first(volume):
    image = np.stack([volume, 300 - phases(seed=1)])
    lazy = fcmseg.segment(da.from_array(image, (1, 30, 35, 32)), 5, channel_axis=0, method="fcm")
    assert agreement(lazy, fcmseg.segment(image, 5, channel_axis=0, method="fcm")) > 0.9999
    np.testing.assert_array_equal(lazy.image.data, np.moveaxis(image, 0, -1))


def test_summary_and_pictures_share_one_pass(volume, monkeypatch):
    reads = []
    counted = da.from_array(volume, 32).map_blocks(lambda b: reads.append(1) or b, meta=volume)
    lazy = fcmseg.segment(counted, method="fcm", spacing=0.5, unit="um")
    whole = fcmseg.segment(volume, method="fcm", spacing=0.5, unit="um")
    assert len(reads) == 2 * counted.npartitions
    assert lazy._repr_png_() is None
    for ours, theirs in zip(lazy.summary(), whole.summary(), strict=True):
        for key in ("hard_size", "soft_size", "spread", "mean_uncertainty"):
            assert ours[key] == pytest.approx(theirs[key], rel=1e-3)
    assert (lazy.overlay() == whole.overlay()).mean() > 0.999
    assert lazy.plot("histogram").axes
    assert len(reads) == 3 * counted.npartitions
    np.testing.assert_allclose(lazy.uncertainty, whole.uncertainty, atol=2e-3)


def test_the_preview_of_a_large_image_is_thinned(volume, monkeypatch):
    monkeypatch.setattr("fcmseg.pipeline.chunks.result._PREVIEW_MEMBERSHIPS", 40_000)
    lazy = fcmseg.segment(da.from_array(volume, (25, 31, 32)), method="fcm", spacing=2)
    preview = lazy.preview()
    np.testing.assert_array_equal(preview.labels, lazy.labels[::3, ::3, ::3])
    np.testing.assert_array_equal(preview.image.data, volume[::3, ::3, ::3])
    assert preview.image.spacing == (6, 6, 6)


def test_models_pool_and_apply_across_both_paths(volume):
    other = phases((40, 40, 40), seed=2) + 20
    mixed = fcmseg.fit([da.from_array(volume, 32), other])
    model = fcmseg.fit([volume, other])
    np.testing.assert_allclose(mixed.centers, model.centers, atol=0.05)
    assert agreement(model.segment(da.from_array(volume, 32)), model.segment(volume)) == 1


def test_threads_and_progress_change_nothing(volume, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    lazy = da.from_array(volume, 32)
    one, three = fcmseg.segment(lazy, n_threads=1), fcmseg.segment(lazy, n_threads=3, progress=True)
    np.testing.assert_array_equal(one.centers, three.centers)
    assert "Fitting" in capsys.readouterr().err


@pytest.mark.parametrize("grain", [(64, 64, 64), (1, 2048, 2048), (1, 1, 2048), (999, 2048, 2048)])
def test_blocks_fit_their_budget_and_share_no_output_chunk(grain):
    image = sources.stored_array(da.zeros((999, 2048, 2048), chunks=grain), None)
    plan = planning.plan_chunks(image.store, halo=14, pixel_bytes=25)
    assert 25 * np.prod(np.minimum(np.add(plan.size, 28), plan.shape)) <= planning.CHUNK_BYTES
    for side, chunk, count in zip(
        plan.size, planning.plan_stored_chunks(plan), plan.counts, strict=True
    ):
        assert side % chunk == 0 or count == 1


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("read_bytes", [1, 100, 10**6])
def test_raw_windows(tmp_path, monkeypatch, order, read_bytes):
    monkeypatch.setattr("fcmseg.io.store._READ_BYTES", read_bytes)
    array = np.arange(5 * 6 * 7, dtype=">i2").reshape(5, 6, 7)
    (tmp_path / "raw").write_bytes(b"head" + array.tobytes(order))
    raw = RawFile(tmp_path / "raw", 4, array.shape, array.dtype, order == "F")
    for box in (np.s_[:, :, :], np.s_[1:4, 2:5, 3:6], np.s_[4:5, :, 0:1]):
        np.testing.assert_array_equal(raw[box], array[box])


@pytest.mark.skipif(sys.platform != "linux", reason="ulimit")
def test_only_a_job_above_the_ulimit_leaves_the_in_memory_path(tmp_path):
    np.save(tmp_path / "small.npy", phases((20, 20, 20)))
    np.lib.format.open_memmap(tmp_path / "large.npy", "w+", np.uint8, (600, 600, 600))
    script = """
import resource, sys, fcmseg
from fcmseg.pipeline.sources import open_chunked
fcmseg.segment("small.npy", method="fcm").save("out")
assert not {"dask", "zarr"} & set(sys.modules)
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, -1))
assert open_chunked("small.npy", 3) is None
assert open_chunked("large.npy", 3).shape == (600, 600, 600)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_an_empty_class_is_reported_once_the_labels_are_known():
    result = fcmseg.segment(da.from_array(phases((120, 130)).clip(0, 255).astype("u1"), 40), 4)
    with pytest.warns(fcmseg.FitWarning, match="class 3 is empty"):
        assert result.summary()[2]["pixels"] == 0
    assert result.warnings == ("class 3 is empty",)


def test_a_gray_volume_is_read_three_times_to_fit(volume):
    reads = []
    counted = da.from_array(volume).map_blocks(lambda block: reads.append(1) or block, meta=volume)
    fcmseg.segment(counted)
    assert len(reads) == 3  # for the survey, the noise and the coreset


def test_spatial_denoises_each_chunk_only_to_fit_and_to_label(volume, monkeypatch):
    calls, smooth = [], smoothing.smooth
    monkeypatch.setattr(
        smoothing, "smooth", lambda *args: calls.append(args[0].size) or smooth(*args)
    )
    lazy = fcmseg.segment(da.from_array(volume, (30, 35, 32)))
    lazy.summary()
    assert sum(size > 8 for size in calls) == 2 * lazy.labels.npartitions
