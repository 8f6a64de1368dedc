import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fcmseg.core.chunks import Chunk, ChunkGrid
from fcmseg.core.crop import Canvas, bounding_box, used_slices
from fcmseg.core.images import MaskedImage

SIDES = st.tuples(*[st.integers(1, 12)] * 3)


@given(SIDES, SIDES, st.integers(0, 3), st.integers(1, 300))
def test_chunks_together_draw_the_whole_images_sample(shape, size, halo, count):
    numbers = np.arange(np.prod(shape)).reshape(*shape, 1)
    whole, grid = MaskedImage(numbers), ChunkGrid(shape, size, halo)
    chunks = [MaskedImage(numbers[grid.window(at)], chunk=Chunk(grid, at)) for at in grid]
    drawn = np.concatenate([chunk.data[chunk.sample(count)] for chunk in chunks])
    np.testing.assert_array_equal(np.sort(drawn, axis=0), numbers[whole.sample(count)])


def test_cropping_keeps_maps_and_world_positions():
    mask = np.zeros((8, 9, 10), bool)
    mask[2:5, 3:5, 4:9] = True
    numbers, affine = np.arange(720.0).reshape(mask.shape), np.diag([2.0, -3, 4, 1])
    image = MaskedImage(
        numbers[..., None], mask, affine=affine, maps={"two": np.stack([numbers] * 2)}
    )
    canvas = Canvas(bounding_box(used_slices(mask)))
    cropped = canvas.take(image)
    assert cropped.shape == (3, 2, 5)
    np.testing.assert_array_equal(cropped.affine @ [0, 0, 0, 1], affine @ [2, 3, 4, 1])
    restored = canvas.put(cropped.maps["two"], mask.shape, fill=-1)
    np.testing.assert_array_equal(restored[1], np.where(mask, numbers, -1))
