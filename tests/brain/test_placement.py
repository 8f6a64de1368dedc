import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fcmseg.brain.placement import place_atlas


@pytest.fixture(scope="module")
def upright(head):
    return place_atlas(head)


@pytest.mark.parametrize(
    ("degrees", "size"),
    [((-30, 15, 15), 1), ((90, 0, 180), 1), ((0, 0, 0), 0.8)],
    ids=["tilted", "wrong header", "child"],
)
def test_the_placement_follows_the_head(head, upright, degrees, size):
    motion = np.eye(4)
    motion[:3, :3] = size * Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    motion[:3, 3] = 200, -80, 40
    moved = place_atlas(head.moved(motion))
    error = np.linalg.solve(motion @ upright.transform, moved.transform) - np.eye(4)
    assert np.abs(error[:, :3]).max() < 0.03
    assert np.abs(error[:, 3]).max() < 1
    assert moved.fit > 0.45
