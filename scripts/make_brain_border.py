"""Train the two networks that find the brain's border, on simulated heads.

    python scripts/make_brain_border.py FOLDER

FOLDER holds SynthSeg's whole-head training label maps (github.com/BBillot/SynthSeg, Apache-2.0).
No real scan is used. This takes about three minutes, and writes fcmseg/brain/data/border.npz.
"""

import argparse
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage
from sklearn.neural_network import MLPRegressor

import fcmseg.brain
from fcmseg.brain.extraction import MAX_DEPTH, view_border
from fcmseg.brain.placement import MIN_FIT, place_atlas
from fcmseg.brain.registration import register_atlas
from fcmseg.brain.volume import Volume, blurred

# FreeSurfer's label numbers, and SynthSeg's for what is not brain.
LABELS = {
    "csf": [4, 5, 14, 15, 24, 43, 44, 72],
    "gm": [3, 8, 17, 18, 42, 47, 53, 54],
    "wm": [2, 7, 16, 25, 28, 30, 41, 46, 57, 60, 62, 85, 512, 530],
    "nuclei": [10, 11, 12, 13, 26, 49, 50, 51, 52, 58],
    "soft": [136, 137, 163, 164, 507, 508, 509],
    "skin": [511],
    "bone": [515],
    "marrow": [516],
    "vessel": [502, 514],
    "eye": [506],
}
# The ranges of CSF and WM, as multiples of GM. T1 is there twice: gradient echo and spin echo.
CONTRASTS = [
    ((0.15, 0.5), (1.3, 1.9)),
    ((0.15, 0.5), (1.3, 1.9)),
    ((0.35, 0.65), (1.08, 1.3)),
    ((1.6, 3.0), (0.55, 0.8)),
    ((0.95, 1.25), (0.7, 0.88)),
    ((0.05, 0.35), (0.65, 0.88)),
]
N_HEADS_A_MAP = 12


def anatomy(path):
    """Return the share of each tissue in 2 mm voxels, and the true depth in mm."""
    image = nib.as_closest_canonical(nib.load(path))
    labels = np.asarray(image.dataobj)
    box = ndimage.find_objects((labels > 0).astype(np.uint8))[0]
    labels = np.pad(labels[box], [(6, 6), (6, 6), (0, 6)])
    grid = Volume(labels, image.affine)
    brain = ndimage.gaussian_filter(((labels > 0) & (labels < 500)).astype(np.float32), 1.5) > 0.5
    brain = ndimage.binary_fill_holes(brain)
    depth = ndimage.distance_transform_edt(brain) - ndimage.distance_transform_edt(~brain)
    depth -= np.sign(depth) / 2
    masks = {name: np.isin(labels, numbers) for name, numbers in LABELS.items()}
    # The label maps have no dura, which is bright in some scans.
    masks["dura"] = (depth > -1) & (depth < 1) & (masks["csf"] | masks["bone"])
    masks["csf"] &= ~masks["dura"]
    masks["bone"] &= ~masks["dura"]
    shares = {name: grid.with_values(mask).reduced(2).values for name, mask in masks.items()}
    return shares, grid.with_values(depth).reduced(2)


def simulate(shares, contrast, rng):
    """Draw a head: random tissue values, fat, shading, slice thickness and noise."""
    shape = shares["gm"].shape

    def blobs(sigma):
        field = blurred(rng.standard_normal(shape, np.float32), sigma)
        return field / field.std()

    def patchy(first, second, sigma):
        return first + (second - first) * (blobs(sigma) + rng.uniform(0, 1)).clip(0, 1)

    csf, wm = (rng.uniform(*limits) for limits in contrast)
    fat, muscle = rng.uniform(0.5, 3), rng.uniform(0.3, 1.1 if wm > 1 else 0.7)
    bone = rng.uniform(0, 0.25)
    values = {
        "csf": csf * np.exp(0.15 * blobs(1.5)),
        "gm": 1,
        "wm": wm,
        "nuclei": (1 + wm) / 2,
        "soft": patchy(muscle, fat, 2),
        "skin": patchy(muscle, fat, 4),
        "bone": bone,
        "marrow": patchy(bone, fat * rng.uniform(0.2, 1), 3),
        "vessel": rng.choice([rng.uniform(0.1, 1), rng.uniform(0.1, 2.5)]),
        "eye": csf,
        "dura": patchy((csf + bone) / 2, rng.uniform(0.2, 1.1), 5),
    }
    head = sum(shares[name] * value for name, value in values.items()).astype(np.float32)
    head *= np.exp(rng.uniform(0, 0.15) * blobs(20) + 0.04 * blobs(2))
    if rng.random() < 0.4:
        head = ndimage.gaussian_filter1d(head, rng.uniform(0.4, 1), rng.choice([0, 1, 2, 2, 2]))
    noise = rng.uniform(0.01, 0.07) * rng.standard_normal((2, *shape), np.float32)
    noisy = np.hypot(head + noise[0], noise[1])
    if wm > 1.3 and rng.random() < 0.25:  # MP2RAGE turns all that has no signal into gray noise
        empty = 1 - sum(share for name, share in shares.items() if name != "bone").clip(0, 1)
        noisy += empty * (rng.uniform(0.7, 1.1) + rng.uniform(0.1, 0.5) * blobs(0.3)).clip(0, 2)
    return noisy.astype(np.float32)


def examples(folder):
    """Yield each simulated head as the networks see it, with the true depth on its grid."""
    rng = np.random.default_rng(0)
    for path in sorted(folder.glob("*.nii.gz")):
        shares, depth = anatomy(path)
        for index in range(N_HEADS_A_MAP):
            scan = depth.with_values(simulate(shares, CONTRASTS[index % len(CONTRASTS)], rng))
            placement = place_atlas(scan)
            if placement.fit > MIN_FIT:
                border = view_border(scan, register_atlas(scan, placement))
                truth = depth.moved(np.linalg.inv(placement.transform)).on_grid(border.depth)
                yield border, truth[border.band].clip(-MAX_DEPTH, MAX_DEPTH)


def fit_network(inputs, targets):
    """Train for 24 passes, and return the mean weights of the last 8, which are steadier."""
    fitted = MLPRegressor(
        hidden_layer_sizes=(64, 32),
        alpha=0.01,
        batch_size=512,
        learning_rate_init=2e-3,
        random_state=0,
    )
    history = []
    for _ in range(24):
        fitted.partial_fit(inputs, targets)
        history.append(list(map(np.vstack, zip(fitted.coefs_, fitted.intercepts_, strict=True))))
    print(f"root mean square error: {np.sqrt(2 * fitted.loss_):.2f} mm")
    return [np.mean(layer, axis=0) for layer in zip(*history[-8:], strict=True)]


def train(heads):
    """Return the layers of both networks. The second learns from the first one's estimates."""
    rng, layers = np.random.default_rng(0), []
    estimates = [border.first_estimate() for border, _ in heads]
    for _ in range(2):
        inputs, targets = [], []
        for (border, truth), estimate in zip(heads, estimates, strict=True):
            chance = np.where(np.abs(truth) < MAX_DEPTH, 3.0, 1.0)
            rows = rng.choice(len(truth), 3000, p=chance / chance.sum())
            inputs.append(border.features(estimate)[rows])
            targets.append(truth[rows])
        network = fit_network(np.vstack(inputs), np.concatenate(targets))
        estimates = [
            head[0].improved(old, network) for head, old in zip(heads, estimates, strict=True)
        ]
        layers += network
    return layers


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    layers = train(list(examples(parser.parse_args().folder)))
    np.savez(Path(fcmseg.brain.__file__).parent / "data" / "border.npz", *layers)
