import numpy as np
from PIL import Image

from parallel_nn.kernels.resizing import resize


def test_resizing_equals_pillows_bit_for_bit():
    random = np.random.default_rng(0)
    for case in range(300):
        source = random.integers(0, 256, random.integers(1, 100 if case % 2 else 12, 2), np.uint8)
        out = np.empty(random.integers(1, 150 if case % 3 else 8, 2), np.uint8)
        resize(source, out)
        across = Image.fromarray(source).resize((out.shape[1], len(source)), Image.Resampling.BILINEAR)
        expected = across.resize(out.shape[::-1], Image.Resampling.BILINEAR)
        np.testing.assert_array_equal(out, expected)
