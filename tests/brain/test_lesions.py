"""Two contrasts of one head: their alignment, and the lesions in a FLAIR."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import fcmseg


def test_a_moved_flair_is_aligned_and_its_lesions_count_as_white_matter(
    head, nifti, painted, tissues
):
    depth = ndimage.distance_transform_edt(tissues == 3)
    lesion = ndimage.binary_dilation(depth == depth.max(), iterations=2)
    t1, flair = (
        np.where(lesion, 100, painted(40, 100, 160)),
        np.where(lesion, 190, painted(15, 120, 95)),
    )
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_euler("xz", (12, -9), degrees=True).as_matrix()
    motion[:3, 3] = 40, -25, 30
    scans = [nifti(t1), nifti(flair.T, motion @ head.affine[:, [2, 1, 0, 3]])]
    joined = fcmseg.read_image(scans, combine="channels", register=True)
    inside = tissues > 0
    assert np.corrcoef(joined.data[inside, 1], flair[inside])[0, 1] > 0.99

    found = fcmseg.segment(joined, contrast="t1")
    marked = found.maps["lesions"] > 0.5
    assert marked[lesion].all() and marked.sum() < 1.5 * lesion.sum()
    assert (found.labels[lesion] == 3).all()
    assert found.brain.volumes["lesions"] == pytest.approx(marked.sum() * 2.5**3 / 1000)


def test_scans_of_different_things_are_not_aligned(head, nifti):
    noise = np.random.default_rng(0).random(head.values.shape)
    with pytest.raises(fcmseg.InputError, match="same head"):
        fcmseg.read_image([nifti(head.values), nifti(noise)], combine="channels", register=True)


def test_only_scans_with_an_orientation_are_aligned():
    with pytest.raises(fcmseg.InputError, match="orientation"):
        fcmseg.read_image([np.eye(9), np.eye(9)], combine="channels", register=True)


def test_lesions_need_a_flair(result, tmp_path):
    assert "lesions" not in result.maps | result.brain.volumes
    with pytest.raises(fcmseg.InputError, match="lesions need a brain with a FLAIR"):
        result.save(tmp_path, save="lesions")
