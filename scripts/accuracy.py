"""Print the accuracy of the defaults beside plain FCM, FRFCM, multi-Otsu and ANTs.

    python scripts/accuracy.py FOLDER [--ants PYTHON]

FOLDER holds the public images (see docs/benchmarks.md). PYTHON is the interpreter of an
environment with antspyx. The sample brain's tissue maps come from nilearn (the `bench` extra).
"""

import argparse
import subprocess
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import nibabel as nib
import numpy as np
import phantoms
from skimage.filters import threshold_multiotsu

import fcmseg

ANTS = """
import sys, time, ants
start = time.perf_counter()
image = ants.image_read(sys.argv[1])
mask = ants.threshold_image(image, 1e-6, 1e9)
image = ants.denoise_image(image, mask, noise_model="Rician")
image = ants.n4_bias_field_correction(image, mask)
labels = ants.atropos(a=image, x=mask, i="KMeans[3]", m="[0.2,1x1x1]", c="[5,0]")["segmentation"]
print(time.perf_counter() - start)
ants.image_write(labels, sys.argv[2])
"""


def load(path):
    return nib.load(path).get_fdata(dtype="f4")


def scan(values, size=1):
    return nib.Nifti1Image(values.astype(np.float32), np.diag([size, size, size, 1]))


def overlap(first, second):
    return 2 * (first & second).sum() / max(first.sum() + second.sum(), 1)


def dice(labels, truth):
    """For each class of the truth, where that is not 0. Labels are not rematched."""
    labels, truth = labels[truth > 0], truth[truth > 0]
    return np.array([overlap(labels == k, truth == k) for k in np.unique(truth)])


def shown(scores):
    return "/".join(f"{score:.3f}" for score in scores) + f", mean {np.mean(scores):.4f}"


def plain(image, n_classes=3, **options):
    return fcmseg.segment(image, n_classes, method="fcm", **options)


def ants(python, path):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "labels.nii"
        printed = subprocess.check_output([python, "-c", ANTS, path, output])
        return load(output), float(printed.split()[-1])


def brainweb(folder, python):
    truth = load(folder / "labels_1mm.nii.gz")
    truth[truth > 3] = 0
    path = folder / "t1_1mm_noise7_field20_brain.nii.gz"
    t1 = load(path)
    ours = fcmseg.segment(path)
    peers = f"FCM {shown(dice(plain(t1, mask=t1 > 0).labels, truth))}"
    if python:
        start = time.perf_counter()
        fcmseg.segment(path)
        mine = time.perf_counter() - start
        labels, theirs = ants(python, path)
        peers += f"; ANTs {shown(dice(labels, truth))}"
        yield "BrainWeb T1, seconds", f"{mine:.2f}", f"ANTs {theirs:.0f} ({theirs / mine:.0f}x)"
    yield "BrainWeb T1, 7% noise, 20% field", shown(dice(ours.labels, truth)), peers
    bent = t1 * phantoms.bumpy_field(t1 > 0)
    scores = (dice(r.labels, truth) for r in (fcmseg.segment(scan(bent)), plain(bent, mask=t1 > 0)))
    yield "The same under 40% more field", shown(next(scores)), f"FCM {shown(next(scores))}"
    contrasts = []
    for seed, name in enumerate(("t1", "t2", "pd")):
        clean = load(folder / f"{name}_1mm_noise0_field0_brain.nii.gz")
        sigma = 0.05 * max(clean[truth == k].mean() for k in (1, 2, 3))
        contrasts.append(phantoms.with_rician_noise(clean, sigma, seed) * (truth > 0))
    together = fcmseg.segment(np.stack(contrasts), method="mri", channel_axis=0)
    alone = shown(dice(fcmseg.segment(scan(contrasts[0])).labels, truth))
    yield "T1 + T2 + PD, 5% noise", shown(dice(together.labels, truth)), f"our T1 alone {alone}"
    for name, values in zip(("T2", "PD"), contrasts[1:], strict=True):
        found = fcmseg.segment(scan(values)), plain(values, mask=truth > 0)
        ours, fcm = (dice(4 - result.labels, truth) for result in found)
        yield f"{name} alone, 5% noise", shown(ours), f"FCM {shown(fcm)}"


def fractions(folder):
    path, mask = folder / "t1_2mm_noise7_field20.nii.gz", load(folder / "mask_2mm.nii.gz") > 0
    true = np.stack([load(folder / f"fuzzy_{name}_2mm.nii.gz") for name in ("csf", "gm", "wm")])
    found = fcmseg.segment(path, mask=mask).fractions, plain(path, mask=mask).memberships
    ours, theirs = (np.sqrt(np.mean((u - true / 255)[:, mask] ** 2)) for u in found)
    yield (
        "Fractions at 2 mm, RMSE",
        f"{ours:.4f} ({1 - ours / theirs:.0%} lower)",
        f"FCM {theirs:.4f}",
    )


def corrected_brain(python):
    path = Path(__file__).parents[1] / "sample_images" / "brain_t1.nii.gz"
    maps = "datasets/data/mni_icbm152_{}_tal_nlin_sym_09a_converted.nii.gz"
    gm, wm = (load(str(files("nilearn") / maps.format(name))) for name in ("gm", "wm"))
    inside, ours = load(path) > 0, fcmseg.segment(path)
    truth = (np.argmax([gm.max() - gm - wm, gm, wm], axis=0) + 1) * inside
    peers = f"FCM {shown(dice(plain(path, mask=inside).labels, truth))}"
    if python:
        peers += f"; ANTs {shown(dice(ants(python, path)[0], truth))}"
    case = f"ICBM152 against its tissue maps (field within {abs(ours.bias_field - 1).max():.1%})"
    yield case, shown(dice(ours.labels, truth)), peers


def sandstone(folder):
    scores = []
    for path in sorted(folder.glob("*0.png")):
        image = fcmseg.read_image(path).data
        truth = (fcmseg.read_image(path.with_stem(path.stem + "_labels")).data + 1) * (image > 0)
        otsu = np.digitize(image, threshold_multiotsu(image[image > 0], 4)) + 1
        found = fcmseg.segment(path, 4).labels, plain(image, 4, mask=image > 0).labels, otsu
        scores.append([dice(labels, truth) for labels in found])
    ours, fcm, otsu = np.mean(scores, axis=0)
    yield "Sandstone, 4 classes", shown(ours), f"FCM {fcm.mean():.3f}; multi-Otsu {otsu.mean():.3f}"


def synthetic():
    def both(image, truth):
        n_classes = int(truth.max())
        return [dice(run(image, n_classes).labels, truth) for run in (fcmseg.segment, plain)]

    scores = []
    for seed, share in enumerate((0.003, 0.01, 0.02)):
        blobs = phantoms.blobs(share, seed=seed)
        for rare, truth in enumerate((2 - blobs, 1 + blobs)):
            scores.append([s[rare] for s in both(phantoms.with_noise(truth, 0.2, seed), truth)])
    ours, fcm = np.min(scores, axis=0)
    yield "Blobs of 0.3 to 2%, 5 sigma, worst of 6", f"{ours:.3f}", f"FCM {fcm:.3f}"
    truth, lines = phantoms.three_levels(), phantoms.thin_lines() + 1
    ours, fcm = both(phantoms.with_hot_pixels(phantoms.with_noise(truth, 0.2)), truth)
    yield "0.1% hot pixels, worst class", f"{ours.min():.3f}", f"FCM {fcm.min():.3f}"
    ours, fcm = both(phantoms.with_noise(lines, 1 / 8), lines)
    yield "Lines one pixel wide, 8 sigma", f"{ours[1]:.3f}", f"FCM {fcm[1]:.3f}"
    for case, noisy, amount in (
        ("Gaussian noise of variance 5%", phantoms.with_gaussian_noise, 0.05),
        ("20% salt and pepper", phantoms.with_salt_and_pepper, 0.2),
    ):
        images = [noisy(truth, amount, seed) for seed in range(5)]
        ours, frfcm = (
            np.mean([fcmseg.segment(image, method=method).labels == truth for image in images])
            for method in ("auto", "frfcm")
        )
        yield f"{case}, accuracy over 5 seeds", f"{ours:.2%}", f"FRFCM {frfcm:.2%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ants", metavar="PYTHON")
    arguments = parser.parse_args()
    brains = arguments.folder / "brainweb"
    print("| case | fcmseg, defaults | peers |\n|---|---|---|")
    for rows in (
        brainweb(brains, arguments.ants),
        fractions(brains),
        corrected_brain(arguments.ants),
        sandstone(arguments.folder / "rare"),
        synthetic(),
    ):
        for row in rows:
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
