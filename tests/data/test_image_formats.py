"""Every image format that the manual names is read, by the oldest Pillow that is declared too."""

import numpy as np
import pytest
from PIL import Image

from parallel_nn.data.loading import load_training
from parallel_nn.settings.data import DataSettings


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp", "gif", "webp", "avif", "pgm", "jp2", "tga", "pcx"])
def test_an_image_of_each_format_gives_its_grey_level(suffix, tmp_path):
    for level in (60, 200):
        (tmp_path / str(level)).mkdir()
        Image.new("L", (8, 6), level).save(tmp_path / f"{level}/flat.{suffix}")
    data = load_training(str(tmp_path), DataSettings(), "classify", 0)
    np.testing.assert_allclose(data.train.flat(), np.repeat([[60], [200]], 48, axis=1), atol=2)
