import io

import imagecodecs
import numpy as np
import PIL.Image
from hypothesis import given
from hypothesis import strategies as st

from fcmseg.io.png import encode_png
from fcmseg.palette import label_colors

SIDES = st.tuples(st.integers(1, 99), st.integers(1, 99))


@given(SIDES, st.sampled_from([(), (3,)]), st.sampled_from(["u1", "u2"]), st.sampled_from("CF"))
def test_libpng_reads_the_same_pixels(sides, channels, dtype, order):
    pixels = np.random.default_rng(0).integers(2**16, size=sides + channels).astype(dtype, order)
    np.testing.assert_array_equal(imagecodecs.png_decode(encode_png(pixels)), pixels, strict=True)


def test_palettes_and_floats():
    labels = np.arange(256, dtype="u1").reshape(64, 4)
    picture = PIL.Image.open(io.BytesIO(encode_png(labels, label_colors())))
    np.testing.assert_array_equal(picture, labels)
    np.testing.assert_array_equal(picture.convert("RGB"), label_colors()[labels])
    np.testing.assert_array_equal(imagecodecs.png_decode(encode_png(labels / 255)), labels)
