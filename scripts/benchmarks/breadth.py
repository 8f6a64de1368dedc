"""Every kind of feature, and inputs of unusual size and shape, beside KMeans."""

import importlib.util
from functools import partial

import numpy as np
from measuring import both, kmeans, measured, peak_bytes, photo, seconds, versus
from scipy import ndimage

import fcmseg


def patches(shape, n_channels=1, n_levels=5):
    """Patches of a few random spectra under noise, channels last."""
    rng = np.random.default_rng(0)
    relief = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), 3)
    which = np.digitize(relief, np.quantile(relief[::4], np.linspace(0, 1, n_levels + 1)[1:-1]))
    spectra = rng.permuted(np.tile(np.arange(n_levels), (n_channels, 1)), axis=1).T
    return spectra.astype(np.float32)[which] + 0.2 * rng.standard_normal((*shape, n_channels), "f4")


def inputs():
    """The case, the image with channels last, the classes and the mask."""
    yield "64x64 gray", patches((64, 64)), 5, None
    yield "2 MP, 2 classes", photo(2), 2, None
    yield "2 MP, 32 classes", photo(2), 32, None
    yield "16-bit stack, 40x512x512", (1000 * patches((40, 512, 512)) + 3000).astype("u2"), 5, None
    yield "float volume, 200^3", patches((200, 200, 200)), 5, None
    yield "30 channels, 0.5 MP", patches((700, 700), 30), 5, None
    spots = patches((300, 400), n_levels=50)[..., 0].round() == 49
    yield "12 MP, 2% mask", photo(12), 5, np.kron(spots, np.ones((10, 10), bool))
    yield "50 MP photo", photo(50), 5, None


def _kmeans_inside(image, n_classes, mask, **options):
    return kmeans(image if mask is None else image[mask], n_classes, image.shape[-1], **options)


def unusual_inputs():
    for case, image, n_classes, mask in inputs():
        peer = partial(_kmeans_inside, image, n_classes, mask)
        theirs = seconds(peer, 1), peak_bytes(partial(peer, max_iter=1)) / 1e6
        for method in ("fcm", "spatial"):
            call = partial(
                fcmseg.segment, image, n_classes, method=method, mask=mask, channel_axis=-1
            )
            yield from both(f"{method}, {case}", measured(call, 1), "KMeans", theirs)


def features():
    image, deep = photo(1), importlib.util.find_spec("torch") is not None
    peer = measured(partial(kmeans, image, 5))
    for kind in ("raw", "lab", "hsv", "gray", "texture", *["deep"] * deep):
        ours = measured(partial(fcmseg.segment, image, 5, features=kind))
        yield from both(f"features={kind}, 1 MP", ours, "KMeans", peer)


def growth():
    for method in ("fcm", "spatial"):
        small, large = (partial(fcmseg.segment, photo(size), 5, method=method) for size in (2, 20))
        yield versus(f"{method}, 2 MP, s", seconds(small), "20 MP", seconds(large, 4))
        peaks = peak_bytes(small) / 1e6, peak_bytes(large) / 1e6
        yield versus(f"{method}, 2 MP, peak MB", peaks[0], "20 MP", peaks[1])


PARTS = (unusual_inputs, features, growth)
