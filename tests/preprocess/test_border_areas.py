import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from skimage.segmentation import clear_border

from fcmseg.core.chunks import Chunk, ChunkGrid
from fcmseg.preprocess.border_areas import join_areas, label_areas, reaching_border, select_areas


@given(st.integers(0, 999), st.tuples(*[st.integers(2, 14)] * 3), st.integers(1, 2))
def test_any_chunks_find_the_areas_that_reach_the_border(seed, size, halo):
    from scipy import ndimage

    mask = np.random.default_rng(seed).random((9, 13, 11)) < 0.3
    expected = mask & (clear_border(ndimage.label(mask)[0]) == 0)
    np.testing.assert_array_equal(reaching_border(mask), expected)
    grid = ChunkGrid(mask.shape, size, halo)
    areas, n_pixels = join_areas(label_areas(mask[grid.window(at)], Chunk(grid, at)) for at in grid)
    assert n_pixels == expected.sum()
    for at in grid:
        window = grid.window(at)
        np.testing.assert_array_equal(select_areas(mask[window], areas[at]), expected[window])
