"""The Gaussian mixture on spectra, whose bands are nearly dependent."""

import lab_accuracy
import numpy as np

import fcmseg


def test_many_dependent_bands():
    rng, truth = np.random.default_rng(0), 1 + (np.indices((40, 40))[1] >= 20)
    shares = np.stack(
        [truth + rng.normal(0, 0.1, truth.shape), rng.normal(0, 0.1, truth.shape)], -1
    )
    labels = fcmseg.segment(shares @ rng.random((2, 150)), 2, method="gmm", channel_axis=-1).labels
    assert (labels == truth).mean() > 0.99


def test_a_real_hyperspectral_image(data):
    folder = data / "lab" / "hyperspectral"
    truth = fcmseg.read_image(folder / "truth" / "samson.png").data
    labels = fcmseg.segment(folder / "samson.tif", 3, method="gmm").labels
    assert lab_accuracy.dice(labels, truth) > 0.88
