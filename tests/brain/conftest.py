import nibabel as nib
import numpy as np
import pytest

import fcmseg
from fcmseg.brain.volume import Volume


def load(path):
    image = nib.load(path)
    return Volume(np.asarray(image.dataobj), image.affine)


@pytest.fixture(scope="session")
def head(samples):
    """The sample head in 2.5 mm voxels, which are quick to segment."""
    return load(samples / "head_t1.nii.gz").reduced(2.5)


@pytest.fixture(scope="session")
def true_mask(samples, head):
    return load(samples / "truth" / "head_t1.nii.gz").on_grid(head) > 0.5


@pytest.fixture(scope="session")
def nifti(head):
    """Makes a scan of other values on the head's grid."""
    return lambda values, affine=head.affine: nib.Nifti1Image(values.astype(np.float32), affine)


@pytest.fixture(scope="session")
def result(head, nifti):
    return fcmseg.segment(nifti(head.values))


@pytest.fixture(scope="session")
def true_fractions(samples, head):
    """The shares of CSF, GM and WM in each voxel, from fMRIPrep's labels."""
    labels = load(samples / "truth" / "head_tissues.nii.gz")
    shares = labels.with_values(np.stack([labels.values == label for label in (1, 2, 3)]))
    shares = shares.reduced(2.5, 0.9).values
    return np.where(shares.sum(axis=0) > 0.5, shares / shares.sum(axis=0).clip(0.5), 0)


@pytest.fixture(scope="session")
def tissues(true_fractions):
    """1 for CSF, 2 for GM and 3 for WM."""
    return (true_fractions.argmax(axis=0) + 1) * true_fractions.any(axis=0)


@pytest.fixture(scope="session")
def painted(true_fractions, tissues):
    """Makes a stripped scan of the head's brain with these values for CSF, GM and WM."""

    def paint(*levels, noise=3):
        noise = np.random.default_rng(0).normal(0, noise, tissues.shape)
        return (np.tensordot(levels, true_fractions, 1) + noise) * (tissues > 0)

    return paint
