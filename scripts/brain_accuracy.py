"""Print the accuracy of `mri` on real brains, and its time beside ANTs'.

    python scripts/brain_accuracy.py FOLDER [PART ...] [--ants PYTHON]

FOLDER holds the public images (see docs/benchmarks.md). The parts are tissues, masks,
changes, brainweb, lesions and time; the default is all.
PYTHON is the interpreter of an environment with antspyx.
"""

import argparse
import tempfile
import timeit
import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
from accuracy import ants, dice, load, overlap, plain, shown
from benchmarks.measuring import command, process
from scipy import ndimage

import fcmseg

DESIGN = ("1000", "1003", "1005", "1023", "1119", "1128")  # The other scans set no constant.
RESCANS = (("1003", "1023"), ("1005", "1025"))
TIMED = "import sys, fcmseg; fcmseg.segment(sys.argv[1])"


def gm_and_wm(result, inside=...):
    """Return the two volumes in ml, from the fractions."""
    shares = [result.fractions[result.class_names.index(name)][inside] for name in ("GM", "WM")]
    return np.array([share.sum(dtype=float) for share in shares]) * voxel_ml(result)


def voxel_ml(result):
    return np.prod(result.image.spacing) / 1000


def change(new, old):
    return " / ".join(f"{share:+.1%}" for share in new / old - 1)


def tissues(arguments):
    scores, peer, volumes, true_volumes = {}, {}, {}, {}
    for path in sorted((arguments.folder / "brains/expert").glob("*_t1.nii.gz")):
        name, result = path.name[:4], fcmseg.segment(path)
        truth = load(path.with_name(f"{name}_tissues.nii.gz"))
        scores[name], volumes[name] = dice(result.labels, truth)[1:], gm_and_wm(result)
        peer[name] = dice(plain(path, mask=result.labels > 0).labels, truth)[1:]
        true_volumes[name] = np.array([(truth == label).sum() for label in (2, 3)])
    for part, names in {
        "design": DESIGN,
        "held out": scores.keys() - DESIGN,
        "all": scores,
    }.items():
        found = np.array([scores[name] for name in names])
        gm, wm = found.mean(axis=0)
        yield f"GM / WM Dice, {part}", f"{gm:.3f} / {wm:.3f}; lowest GM {found[:, 0].min():.3f}"
        gm, wm = np.mean([peer[name] for name in names], axis=0)
        yield f"Plain FCM in the same mask, {part}", f"{gm:.3f} / {wm:.3f}"
    ours, theirs = ([pair[0] for pair in table.values()] for table in (volumes, true_volumes))
    yield "GM volume against the experts'", f"r = {np.corrcoef(ours, theirs)[0, 1]:.3f}"
    for first, second in RESCANS:
        ours, theirs = (change(table[second], table[first]) for table in (volumes, true_volumes))
        yield f"GM / WM, {second} against {first}", f"{ours}; the experts' {theirs}"


def masks(arguments):
    brains = arguments.folder / "brains"
    pairs = [(brains / "head-1mm/t1.nii.gz", brains / "head-1mm/freesurfer_mask.nii.gz")]
    pairs += [
        (p, p.with_name(f"{p.name[:-7]}_mask.nii.gz"))
        for p in sorted(brains.glob("clinical/*_t1.nii.gz"))
    ]
    yield from scored_masks("Masks", pairs + heads_in(brains / "heads-2mm"))


def heads_in(folder):
    scans = sorted(folder.glob("*_t1.nii.gz"))
    return [(scan, scan.with_name(scan.name.replace("_t1", "_mask"))) for scan in scans]


def scored_masks(title, pairs):
    scores = []
    for scan, mask in pairs:
        scores.append(overlap(fcmseg.segment(scan).labels > 0, load(mask) > 0))
        yield f"Mask of {scan.parent.name}/{scan.name}", f"{scores[-1]:.3f}"
    yield title, f"median {np.median(scores):.3f}, lowest {min(scores):.3f}"


def changes(arguments):
    scan = nib.load(arguments.folder / "brains/expert/1007_t1.nii.gz")
    values, result = scan.get_fdata(dtype="f4"), fcmseg.segment(scan)
    base, inside = gm_and_wm(result), result.labels > 0
    ramped = nib.Nifti1Image(
        values * np.linspace(0.925, 1.075, values.shape[2], dtype="f4"), scan.affine
    )
    turned = nib.Nifti1Image(values.transpose(2, 0, 1), scan.affine[:, [2, 0, 1, 3]])
    wider = fcmseg.segment(scan, mask=ndimage.binary_dilation(inside))
    yield "GM / WM under a 15% ramp", change(gm_and_wm(fcmseg.segment(ramped)), base)
    yield "With another axis order", change(gm_and_wm(fcmseg.segment(turned)), base)
    yield "With a mask 1 mm wider, inside the first", change(gm_and_wm(wider, inside), base)


def brainweb(arguments):
    folder = arguments.folder / "brainweb"
    truth = load(folder / "labels_1mm.nii.gz")
    truth[truth > 3] = 0
    stripped = fcmseg.segment(folder / "t1_1mm_noise7_field20_brain.nii.gz")
    yield "BrainWeb, stripped", shown(dice(stripped.labels, truth))
    truth = truth[::2, ::2, ::2]
    for case, mask in {"with the true mask": truth > 0, "whole head": None}.items():
        result = fcmseg.segment(folder / "t1_2mm_noise7_field20.nii.gz", mask=mask)
        yield f"BrainWeb at 2 mm, {case}", shown(dice(result.labels, truth))


def lesions(arguments):
    for person in ("p19", "p07"):
        t1, flair, marked = (
            arguments.folder / f"brains/lesions/{person}_{kind}.nii.gz"
            for kind in ("t1", "flair", "lesions")
        )
        result = fcmseg.segment(fcmseg.read_image([t1, flair], combine="channels"))
        found, truth = result.maps["lesions"] > 0.5, load(marked) > 0
        wrong = (found & ~truth).sum() * voxel_ml(result)
        yield f"Lesions of {person}", f"Dice {overlap(found, truth):.2f}; {wrong:.1f} ml in error"


def timing(arguments):
    path = arguments.folder / "brains/head-1mm/t1.nii.gz"
    result = fcmseg.segment(path)  # This also compiles the kernels.
    warm = min(timeit.repeat(lambda: fcmseg.segment(path), number=1, repeat=3))
    yield "A raw 1 mm head, the whole call with reading", f"{warm:.1f} s"
    with tempfile.TemporaryDirectory() as folder:
        processes = {
            "The same in a new process": [process("-c", TIMED, path) for _ in range(3)],
            "The command, with its outputs": [command(path, f"{folder}/{n}") for n in range(3)],
        }
    for case, runs in processes.items():
        yield case, "{:.1f} s, {:.0f} MB".format(*min(runs))
    if arguments.ants:
        with tempfile.TemporaryDirectory() as folder:
            brain = nib.Nifti1Image(result.image.data * (result.labels > 0), result.image.affine)
            nib.save(brain, stripped := Path(folder) / "brain.nii")
            theirs = ants(arguments.ants, stripped)[1]
        yield "ANTs on the stripped brain", f"{theirs:.0f} s ({theirs / warm:.0f}x the call)"


PARTS = {part.__name__: part for part in (tissues, masks, changes, brainweb, lesions)} | {
    "time": timing
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--ants", metavar="PYTHON")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fcmseg.FitWarning)
    for name in arguments.parts:
        for row in PARTS[name](arguments):
            print("|", " | ".join(row), "|", flush=True)
