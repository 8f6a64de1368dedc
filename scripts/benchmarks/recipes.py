"""Markers, objects, stains and thin lines through each interface, beside the usual recipes."""

import math
import tempfile
from functools import partial
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import PIL.Image
from markers_accuracy import forest, read_set, strokes
from markers_features import fundus, li_and_watershed
from measuring import command, measured, seconds, versus
from skimage.color import rgb2hed
from skimage.filters import sato, threshold_otsu
from skimage.measure import regionprops_table

import fcmseg

N_FILES = 12


def tiled(images, megapixels):
    """Lay images side by side, so that the things in them keep their size."""
    height, width = (min(image.shape[axis] for image in images) for axis in (0, 1))
    side = round(1000 * megapixels**0.5)
    rows, columns = math.ceil(side / height), math.ceil(side / width)
    tiles = [images[i % len(images)][:height, :width] for i in range(rows * columns)]
    return np.vstack([np.hstack(tiles[i::rows]) for i in range(rows)])[:side, :side].copy()


def above_otsu(values):
    return values > threshold_otsu(values)


def counted(image):
    wanted = "area", "centroid", "axis_major_length", "perimeter", "solidity", "intensity_mean"
    return regionprops_table(li_and_watershed(image), image, wanted)


def jobs(data, folder):
    """Yield the case, its images, our call, the command's options, and the peer's name and call."""
    pairs = read_set(data / "lab" / "nuclei-u2os")
    nuclei, marks = [image for image, _ in pairs], strokes(pairs[0][1], 0)
    (model := fcmseg.fit(nuclei[:1], markers=[marks])).save(folder / "model.json")
    options = "--model", folder / "model.json"
    yield "marker model", nuclei, model.segment, options, "forest", forest(nuclei[0], marks)

    def objects(image):
        return fcmseg.segment(image, 2).objects()

    yield "objects", nuclei, objects, ("--objects",), "Li, watershed, regionprops", counted

    def feature(kind):
        return partial(fcmseg.segment, n_classes=2, features=kind), ("--features", kind)

    slides = [image for image, _ in read_set(data / "lab" / "h-and-e")]
    peer = "rgb2hed, Otsu", lambda image: above_otsu(rgb2hed(image)[..., 0])
    yield "hematoxylin", slides, *feature("hematoxylin"), *peer
    vessels = [fundus(seed, 0.015)[0][100:-100, 100:-100].astype(np.uint8) for seed in range(4)]
    peer = "sato, Otsu", lambda image: above_otsu(sato(image, (1, 1.4, 2, 2.8)))
    yield "ridges", vessels, *feature("ridges"), *peer


def in_python(data):
    with tempfile.TemporaryDirectory() as folder:
        for case, images, call, _, name, peer in jobs(data, Path(folder)):
            for size in (0.1, 1, 10):
                image = tiled(images, size)
                ours, megabytes = measured(partial(call, image))
                theirs = seconds(partial(peer, image), 0.5)
                yield versus(f"{case}, {size} MP ({megabytes:.0f} MB), s", ours, name, theirs)


def commands(data):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for case, images, call, options, _, _ in jobs(data, folder):
            (source := folder / case).mkdir()
            for index in range(N_FILES):
                image = tiled(images[index:] + images[:index], 1)
                PIL.Image.fromarray(image).save(source / f"{ascii_lowercase[index]}.png")
            call(image)  # compiles the kernels
            options = options if "--model" in options else ("-c", 2, *options)
            one = command(source / "a.png", source / "one", *options)[0]
            many = command(source, source / "many", *options)[0]
            yield versus(f"{case}, command on 1 MP, s", one, f"{N_FILES} files", many)


PARTS = (in_python, commands)
