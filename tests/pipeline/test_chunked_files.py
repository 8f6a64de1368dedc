"""Reading in chunks, writing Zarr, the command, and a cluster."""

import json
import os
import signal

import numpy as np
import PIL.Image
import pytest
import tifffile
from volumes import agreement, phases

import fcmseg
from fcmseg.cli import main
from fcmseg.pipeline import sources
from fcmseg.pipeline.chunks import planning

da = pytest.importorskip("dask.array")
zarr = pytest.importorskip("zarr")

VOLUME = phases((24, 50, 64)).clip(1, 255).astype(np.uint8)
RGB = np.stack([VOLUME, 255 - VOLUME, VOLUME // 2], axis=-1)
GRAY = {"photometric": "minisblack"}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    monkeypatch.setattr(planning, "CHUNK_BYTES", 1e6)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(sources, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(sources, "usable_memory", lambda: 1000)


@pytest.fixture(scope="module")
def expected():
    return fcmseg.segment(VOLUME, method="fcm")


def run(*words):
    with pytest.raises(SystemExit) as ended:
        main(["segment", "-o", "out", "--method", "fcm", *map(str, words)])
    return ended.value.code


def stored(path):
    return zarr.open_array(path, mode="r")[...]


def appended(path):
    for plane in VOLUME:
        tifffile.imwrite(path, plane, append=True)


FILES = {
    "c.npy": lambda p: np.save(p, VOLUME),
    "fortran.npy": lambda p: np.save(p, np.asfortranarray(VOLUME, ">f4")),
    "big.tif": lambda p: tifffile.imwrite(p, VOLUME.astype("u2"), bigtiff=True, byteorder=">"),
    "strips.tif": lambda p: tifffile.imwrite(p, VOLUME, compression="lzw", rowsperstrip=7),
    "tiles.tif": lambda p: tifffile.imwrite(p, RGB, compression="zlib", tile=(16, 32)),
    "appended.tif": appended,
    "planar.tif": lambda p: tifffile.imwrite(
        p, RGB[0].transpose(2, 0, 1), photometric="rgb", compression="zlib", rowsperstrip=9
    ),
    "alpha.tif": lambda p: tifffile.imwrite(p, np.dstack([RGB[0], VOLUME[1] // 128])),
    "nodata.tif": lambda p: tifffile.imwrite(p, VOLUME, extratags=[(42113, "s", 0, "99", True)]),
    "channels.ome.tif": lambda p: tifffile.imwrite(
        p, RGB[..., :2].transpose(3, 0, 1, 2), compression="zlib", metadata={"axes": "CZYX"}, **GRAY
    ),
    "imagej.tif": lambda p: tifffile.imwrite(
        p, VOLUME, imagej=True, resolution=(2, 2), metadata={"axes": "ZYX", "unit": "um"}
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_too_large_for_memory_gives_the_same_result(name, tmp_path, little_memory):
    FILES[name](tmp_path / name)
    lazy = fcmseg.segment(name, method="fcm")
    whole = fcmseg.segment(fcmseg.read_image(name), method="fcm")
    assert isinstance(lazy.labels, da.Array)
    np.testing.assert_array_equal(lazy.image.data, whole.image.data)
    assert agreement(lazy, whole) > 0.999
    for fact in ("spacing", "unit", "color"):
        assert getattr(lazy.image, fact) == getattr(whole.image, fact)


@pytest.mark.parametrize("name", ["c.npy", "big.tif", "strips.tif", "appended.tif"])
def test_a_truncated_file_is_an_error(name, tmp_path, little_memory):
    FILES[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match=f"{name}: damaged"):
        fcmseg.segment(name)


def test_a_folder_of_slices(tmp_path, little_memory, expected, capsys):
    (tmp_path / "scan").mkdir()
    for z, plane in enumerate(VOLUME):
        PIL.Image.fromarray(plane).save(f"scan/{z}.png")
    assert run("scan", "--stack") == 0
    np.testing.assert_array_equal(stored("out/scan_labels.zarr"), expected.labels)
    assert run("scan", "--stack", "--format", "tif") == 1
    assert "its format can only be zarr" in capsys.readouterr().err
    PIL.Image.fromarray(VOLUME[0, 1:]).save("scan/20.png")
    assert run("scan", "--stack") == 1
    assert "20.png: 49x64 uint8 does not match" in capsys.readouterr().err


def test_the_command_on_a_folder_of_zarr(tmp_path, expected, capsys):
    zarr.create_array("in/a.zarr", data=VOLUME, chunks=(10, 16, 16))
    assert run("in", "--save", "labels,memberships,uncertainty,overlay,histogram") == 0
    np.testing.assert_array_equal(stored("out/a_labels.zarr"), expected.labels)
    np.testing.assert_allclose(
        stored("out/a_membership_2.zarr"), expected.memberships[1], atol=2e-3
    )
    np.testing.assert_allclose(stored("out/a_uncertainty.zarr"), expected.uncertainty, atol=2e-3)
    record = json.loads((tmp_path / "out/a.json").read_text())
    assert [row["pixels"] for row in record["classes"]] == [r["pixels"] for r in expected.summary()]
    assert all((tmp_path / "out" / name).exists() for name in record["files"])
    assert run("in", "-c", 2) == run("in", "-c", 2) == 0
    assert "1 up to date" in capsys.readouterr().out
    assert len(list(tmp_path.glob("out/*.zarr*"))) == 3
    assert run("in", "--format", "npy") == 0
    np.testing.assert_array_equal(np.load("out/a_labels.npy"), expected.labels)
    assert not list(tmp_path.glob("out/*.zarr*"))


def test_pooling_a_zarr_with_a_mask():
    zarr.create_array("a.zarr", data=VOLUME)
    zarr.create_array("mask.zarr", data=VOLUME > 90)
    zarr.create_array("b.zarr", data=VOLUME // 2 + 100)
    assert run("a.zarr", "b.zarr", "--pooled", "--mask", "mask.zarr") == 0
    model = fcmseg.fit([VOLUME, VOLUME // 2 + 100], method="fcm", mask=VOLUME > 90)
    labels = model.segment(VOLUME, mask=VOLUME > 90).labels
    np.testing.assert_array_equal(stored("out/a_labels.zarr"), labels)


def ome_zarr(path, zarr_format, data):
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    steps = [
        {"type": "scale", "scale": [1, 1, 2, 0.5, 0.5]},
        {"type": "translation", "translation": [0, 0, 7, 8, 9]},
    ]
    ome = {
        "multiscales": [
            {"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": steps}]}
        ]
    }
    attributes = ome if zarr_format == 2 else {"ome": {"version": "0.5", **ome}}
    group = zarr.create_group(path, zarr_format=zarr_format, attributes=attributes)
    group.create_array("s0", data=data, chunks=(1, 1, 8, 32, 32))


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_ome_zarr_keeps_its_version_and_geometry(zarr_format, expected):
    ome_zarr("cells.ome.zarr", zarr_format, VOLUME[None, None])
    result = fcmseg.segment("cells.ome.zarr", method="fcm")
    assert (result.image.spacing, result.image.unit) == ((2, 0.5, 0.5), "um")
    result.save("out")
    group = zarr.open_group("out/cells_labels.zarr", mode="r", zarr_format=zarr_format)
    ome = group.attrs["ome"] if zarr_format == 3 else group.attrs
    [level] = ome["multiscales"][0]["datasets"]
    assert [step[step["type"]] for step in level["coordinateTransformations"]] == [
        [2, 0.5, 0.5],
        [7, 8, 9],
    ]
    assert [color["label-value"] for color in ome["image-label"]["colors"]] == [1, 2, 3]
    np.testing.assert_array_equal(group[level["path"]][...], expected.labels)


def test_zarr_that_is_not_one_image():
    ome_zarr("movie.zarr", 3, np.stack([VOLUME, VOLUME])[:, None])
    with pytest.raises(ValueError, match=r"movie.zarr: a time series"):
        fcmseg.segment("movie.zarr")
    zarr.create_group("group.zarr").create_array("raw", data=VOLUME)
    with pytest.raises(ValueError, match=r"give one of its members \(raw\)"):
        fcmseg.segment("group.zarr")
    with pytest.raises(FileNotFoundError):
        fcmseg.segment("mistyped.zarr")


def test_an_interrupted_write_leaves_the_earlier_result(tmp_path, expected):
    zarr.create_array("a.zarr", data=VOLUME, chunks=(8, 50, 64))
    fcmseg.segment("a.zarr", method="fcm").save("out")
    before = sorted(tmp_path.glob("out/*"))
    result = fcmseg.segment("a.zarr", 2, method="fcm")
    (tmp_path / "a.zarr/c/2/0/0").write_bytes(b"damaged")
    for folder in ("out", "fresh"):
        with pytest.raises(ValueError, match=r"a.zarr: damaged"):
            result.save(folder)
    assert sorted(tmp_path.glob("out/*")) == before
    np.testing.assert_array_equal(stored("out/a_labels.zarr"), expected.labels)
    assert not list(tmp_path.glob("fresh/[!.]*"))


def test_saving_spares_what_the_user_made(tmp_path):
    result = fcmseg.segment(da.from_array(VOLUME), method="fcm")
    result.save("out", save="labels")
    result.save("out", save="uncertainty")
    zarr.open_array("out/image_labels.zarr", mode="r+")[0] = 9
    result.save("out", save="labels")
    assert stored("out/image_labels.zarr.edited").max() == 9
    assert stored("out/image_labels.zarr").max() == 3
    assert (tmp_path / "out/image_uncertainty.zarr").exists()
    zarr.create_array("out/mine_labels.zarr", data=VOLUME)
    with pytest.raises(ValueError, match="no record says that fcmseg wrote it"):
        result.save("out", name="mine")


@pytest.mark.skipif(os.name != "posix", reason="SIGKILL")
def test_a_cluster_that_loses_a_worker_gives_the_same_result(tmp_path, expected):
    distributed = pytest.importorskip("distributed")
    armed, died = tmp_path / "armed", tmp_path / "died"

    def fragile(block, block_id=None):
        if block_id == (1, 1, 0) and armed.exists():
            armed.rename(died)
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    lazy = da.from_array(VOLUME, (12, 25, 32)).map_blocks(fragile, meta=VOLUME)
    local = fcmseg.segment(lazy, method="fcm").compute()
    np.save("a.npy", VOLUME)
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        with distributed.Client(cluster):
            result = fcmseg.segment(lazy, method="fcm")
            armed.touch()
            result.save("killed")
        assert run("a.npy", "--scheduler", cluster.scheduler_address) == 0
    assert died.exists()
    np.testing.assert_array_equal(result.centers, local.centers)
    np.testing.assert_array_equal(stored("killed/image_labels.zarr"), local.labels)
    np.testing.assert_array_equal(stored("killed/image_membership_3.zarr"), local.memberships[2])
    np.testing.assert_array_equal(stored("out/a_labels.zarr"), expected.labels)


def test_zarr_is_read_whole_where_chunks_are_not_needed(expected):
    ome_zarr("scan.zarr", 3, VOLUME[None, None])
    fcmseg.segment("scan.zarr", method="fcm").save("out", save="labels")
    assert fcmseg.evaluate("out/scan_labels.zarr", expected.labels).accuracy > 0.999
    assert np.array_equal(fcmseg.read_image("scan.zarr").data, VOLUME)
    assert np.array_equal(fcmseg.read_image("scan.zarr/s0").data, VOLUME)
    assert agreement(fcmseg.segment("scan.zarr/s0", method="fcm"), expected) > 0.999


@pytest.mark.parametrize("layout", [{"tile": (32, 48)}, {"rowsperstrip": 16}])
@pytest.mark.parametrize("storage", ["contig", "separate", "jpeg"])
def test_windows_of_compressed_color(layout, storage):
    rgb = np.random.default_rng(0).integers(255, size=(70, 100, 3), dtype="u1")
    options = {"compression": "zlib", "planarconfig": storage}
    pixels = np.moveaxis(rgb, -1, 0) if storage == "separate" else rgb
    options = {"compression": "jpeg"} if storage == "jpeg" else options
    tifffile.imwrite("a.tif", pixels, photometric="rgb", **layout, **options)
    store, window = sources.open_chunked("a.tif", 3, force=True).store, np.s_[20:70, 40:99]
    found = store.pixels(store.fetch(window)).values
    assert np.array_equal(found, fcmseg.read_image("a.tif").data[window])


def test_the_mask_is_saved_from_chunks():
    zarr.create_array("a.zarr", data=np.where(VOLUME > 100, VOLUME, np.nan))
    assert run("a.zarr", "--save", "mask") == 0
    np.testing.assert_array_equal(stored("out/a_mask.zarr"), VOLUME > 100)


WHOLE_JOBS = [["--objects"], ["--method", "frfcm"], ["--features", "ridges"]]


@pytest.mark.parametrize("job", WHOLE_JOBS, ids=" ".join)
def test_a_zarr_that_fits_is_read_whole_for_a_job_that_needs_that(job):
    zarr.create_array("a.zarr", data=VOLUME)
    np.save("b.npy", VOLUME)
    assert run("a.zarr", "b.npy", *job) == 0
    np.testing.assert_array_equal(tifffile.imread("out/a_labels.tif"), np.load("out/b_labels.npy"))


@pytest.mark.parametrize("job", WHOLE_JOBS, ids=" ".join)
def test_one_that_does_not_fit_is_refused(job, little_memory, capsys):
    zarr.create_array("a.zarr", data=VOLUME)
    assert run("a.zarr", *job) == 1
    assert "in chunks" in capsys.readouterr().err


def test_markers_on_one_zarr_train_a_model_for_others():
    marks = np.zeros_like(VOLUME)
    marks[12] = np.digitize(VOLUME[12], np.quantile(VOLUME, [0.3, 0.7])) + 1
    np.save("a_markers.npy", marks)
    for name in "ab":
        zarr.create_array(f"{name}.zarr", data=VOLUME)
    assert run("a.zarr", "b.zarr", "--method", "auto", "--markers", "a_markers.npy") == 0
    expected = fcmseg.fit([VOLUME], markers=[marks]).segment(VOLUME).labels
    np.testing.assert_array_equal(tifffile.imread("out/b_labels.tif"), expected)
