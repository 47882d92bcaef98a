import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from parallel_nn.data.images.scans import binarized
from parallel_nn.data.in_memory import arrays_like, from_arrays
from parallel_nn.settings.data import DataSettings
from tests.data.drawing import SHADOWS, numeral, scan
from tests.data.samples import load, said


def ideal(mask):
    """Crop to the bounding box, resize bilinearly to 32x32, and cut at a half."""
    rows, columns = np.nonzero(mask)
    box = mask[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return np.asarray(Image.fromarray(box.astype(np.float32)).resize((32, 32), Image.Resampling.BILINEAR)) > 0.5


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def prepared(tmp_path, pages, **settings):
    for number, page in enumerate(pages):
        Image.fromarray(page).save(tmp_path / f"{number}.png")
    return load(tmp_path, "store", **settings)


@pytest.mark.parametrize("shadow", SHADOWS)
def test_a_numeral_survives_shadows_specks_and_either_shade_of_ink(tmp_path, shadow):
    mask = numeral(shift=(15, -10))
    kinds = [{}, {"specks": 8}, {"ink": 150}, {"grain": 10}, {"paper": 40, "ink": 220, "specks": 4}]
    pages = [scan(mask, shadow, **kind) for kind in kinds]
    x = prepared(tmp_path, [*pages, 255 - pages[1]], binarize=True, crop=True).train.x
    assert x.shape == (6, 32, 32) and np.unique(x).tolist() == [0, 255]
    assert min(overlap(image > 0, ideal(mask)) for image in x) > 0.8


def test_a_scanners_dark_edge_is_not_writing_but_the_dot_of_an_i_is(tmp_path):
    mask = np.zeros((200, 200), bool)
    mask[80:150, 95:105] = mask[140:150, 80:120] = mask[58:68, 95:105] = True
    edged = mask.copy()
    edged[:, :6] = edged[-5:] = True
    x = prepared(tmp_path, [scan(edged, ink=10)], binarize=True, crop=True).train.x
    assert overlap(x[0] > 0, ideal(mask)) > 0.85


def test_a_hairline_stays_connected_when_it_shrinks(tmp_path):
    x = prepared(tmp_path, [scan(numeral(600, 3))], binarize=True, crop=True).train.x
    assert ndimage.label(x[0], np.ones((3, 3)))[1] == 1 and x[0].any(axis=1).all()


def test_a_blank_page_has_no_ink(tmp_path):
    pages = [scan(numeral()), *(scan(np.zeros((240, 240), bool), shadow) for shadow in SHADOWS[:3])]
    pages.append(np.full((240, 240), 255, np.uint8))
    assert not prepared(tmp_path, pages, binarize=True, crop=True, ink="dark").train.x[1:].any()


def test_black_and_white_files_with_a_margin_may_be_of_either_shade(tmp_path):
    page = numeral().astype(np.uint8) * 255
    x = prepared(tmp_path, [page, 255 - page, 255 - page], binarize=True).train.x
    np.testing.assert_array_equal(x, [page] * 3)


@pytest.mark.parametrize(("ink", "ground"), [(1, -1), (1, 0), (255, 0), (0, 255)])
def test_patterns_of_two_values_are_neither_harmed_nor_turned_over(ink, ground):
    densities = np.array([0, 0.02, 0.1, 0.1, 0.2, 0.2, 0.3, 0.3, 0.3, 0.7, 0.98, 1])
    marks = np.random.default_rng(0).random((12, 40, 40)) < densities[:, None, None]
    x = np.where(marks, ink, ground)
    np.testing.assert_array_equal(binarized(x), marks * np.uint8(255), strict=True)
    encoding = from_arrays(x, None, "store", settings=DataSettings(binarize=True)).encoding
    np.testing.assert_array_equal(arrays_like(x[10:11], encoding).x > 0, marks[10:11])


def test_crop_alone_keeps_grey_and_nothing_is_binarised_unasked(tmp_path):
    page = scan(numeral(), grain=0, paper=200, ink=60)
    cropped = prepared(tmp_path, [page], crop=True).train.x[0]
    assert (cropped.min(), cropped.max()) == (60, 200) and overlap(cropped < 130, ideal(numeral())) > 0.85
    np.testing.assert_array_equal(load(tmp_path, "store").train.x[0], page)


def test_photographs_are_cut_at_their_mean(tmp_path):
    clouds = ndimage.gaussian_filter(np.random.default_rng(0).normal(128, 300, (8, 64, 64)), (0, 2, 2)).clip(0, 255)
    clouds = clouds.astype(np.uint8)
    split = prepared(tmp_path, clouds, binarize=True)
    np.testing.assert_array_equal(split.train.x > 0, clouds > clouds.mean(axis=(1, 2), keepdims=True))
    assert said(split, "photographs")
