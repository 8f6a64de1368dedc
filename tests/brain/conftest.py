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
def painted(result):
    """Makes a stripped scan of the head's brain with these values for CSF, GM and WM."""

    def paint(*levels):
        noise = np.random.default_rng(0).normal(0, 3, result.labels.shape)
        return (np.tensordot(levels, result.fractions, 1) + noise) * (result.labels > 0)

    return paint
