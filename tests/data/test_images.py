import numpy as np
import pytest
from PIL import Image

from parallel_nn.data.images import folders
from parallel_nn.data.loading import load_like
from parallel_nn.errors import InputError
from tests.data.samples import assert_same, labels_of, load, png, said, written

GREY = (np.arange(48).reshape(6, 8) * 5).astype(np.uint8)
PICTURE = Image.fromarray(GREY)


def saved(path, image=PICTURE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def pixels(path, **settings):
    return load(path, "store", **settings).train.x[0]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *(("a.png", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")),
        *(("a.TIF", mode) for mode in ("L", "RGB", "CMYK", "I", "F")),
        *((name, "L") for name in ("a.Bmp", "a.gif", "a.pgm", "a.webp")),
        ("a.ppm", "RGB"),
    ],
)
def test_every_mode_and_format_gives_the_same_grey(tmp_path, name, mode):
    path = saved(tmp_path / name, PICTURE.convert(mode), lossless=True)
    np.testing.assert_array_equal(pixels(path), GREY, strict=True)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_of_any_mode_gives_its_grey(tmp_path, mode):
    assert abs(pixels(saved(tmp_path / "a.JPG", PICTURE.convert(mode), quality=100)).astype(int) - GREY).max() <= 2


@pytest.mark.parametrize(("name", "order"), [("a.png", "<"), ("a.tiff", "<"), ("a.tiff", ">"), ("a.pgm", "<")])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, name, order):
    image = Image.fromarray(np.array([[0, 1000, 30000, 65535]], order + "u2"))
    assert pixels(saved(tmp_path / name, image)).tolist() == [[0, 4, 117, 255]]


def test_shallow_and_fractional_levels_are_scaled(tmp_path):
    assert pixels(written(tmp_path / "a.png", png(4, 1, 2, 0, b"\0\x1b"))).tolist() == [[0, 85, 170, 255]]
    assert pixels(written(tmp_path / "a.pgm", b"P2 3 1 1023 0 341 1023 ")).tolist() == [[0, 85, 255]]
    assert pixels(saved(tmp_path / "a.tif", Image.fromarray(np.float32([[0, 0.2, 1]])))).tolist() == [[0, 51, 255]]


def test_transparency_is_laid_over_white_unless_the_drawing_is_white(tmp_path):
    for ink, expected in ((0, [255, 127, 0]), (255, [0, 128, 255])):
        image = Image.fromarray(np.uint8([[[ink, 0], [ink, 128], [ink, 255]]]))
        assert pixels(saved(tmp_path / "a.png", image)).tolist() == [expected]
    keyed = png(4, 1, 2, 0, b"\0\x1b", (b"tRNS", b"\0\x01"))
    assert pixels(written(tmp_path / "a.png", keyed)).tolist() == [[0, 255, 170, 255]]


UPRIGHT = {1: lambda a: a, 2: np.fliplr, 3: lambda a: a[::-1, ::-1], 4: np.flipud, 5: np.transpose}
UPRIGHT |= {6: lambda a: np.rot90(a, -1), 7: lambda a: a.T[::-1, ::-1], 8: np.rot90}


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png"])
@pytest.mark.parametrize("orientation", UPRIGHT)
def test_exif_orientation_is_undone_in_training_and_later(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    stored = np.uint8([[0, 50, 100], [150, 200, 250]])
    path = saved(
        tmp_path / f"a.{suffix}", Image.fromarray(stored), exif=exif, **{"quality": 100} if suffix == "jpg" else {}
    )
    split = load(path, "store")
    np.testing.assert_allclose(split.train.x[0], UPRIGHT[orientation](stored), atol=2)
    assert_same(load_like(str(path), split.encoding, "ignored").patterns, split.train)


def test_colour_is_kept_on_request_and_arrays_turn_grey_as_files_do(tmp_path):
    colours = np.random.default_rng(0).integers(0, 256, (1, 6, 8, 3), np.uint8)
    np.save(tmp_path / "a.npy", colours)
    np.save(tmp_path / "first.npy", np.moveaxis(colours, 3, 1))
    path = saved(tmp_path / "a.png", Image.fromarray(colours[0]))
    np.testing.assert_array_equal(pixels(path, colour=True), colours[0])
    for array in ("a.npy", "first.npy"):
        for settings in ({}, {"size": "5x3"}, {"size": "5x3", "colour": True}):
            np.testing.assert_array_equal(pixels(tmp_path / array, **settings), pixels(path, **settings), strict=True)
    assert pixels(path, size="5x3").shape == (3, 5)


def test_files_come_in_natural_order_and_strays_are_counted(tmp_path):
    names = ["s2/1.png", "s2/2.PNG", "s2/10.png", "s10/a.png", "s10/B.png", "s10/more/c.png"]
    for level, name in enumerate(names):
        saved(tmp_path / "all" / name, Image.new("L", (4, 4), level))
    for stray in ("README", "s2/.DS_Store", "s2/Thumbs.db", "__MACOSX/s2/._1.png", "s10/._a.png"):
        written(tmp_path / "all" / stray, "stray")
    (tmp_path / "all/s2/loop").symlink_to(tmp_path / "all")
    for folder in (tmp_path / "all", tmp_path):
        split = load(folder)
        assert split.train.x[:, 0, 0].tolist() == [0, 1, 2, 3, 4, 5]
        assert labels_of(split) == ["s2"] * 3 + ["s10"] * 3 and said(split, "Passed over 5")
    assert list(load_like(str(tmp_path / "all"), split.encoding, "ignored").ids) == names


def test_mixed_sizes_take_the_median_and_later_images_the_training_size(tmp_path):
    for number, size in enumerate([(300, 100), (400, 200), (500, 260)]):
        saved(tmp_path / "flat" / f"{number}.png", Image.new("L", size))
    split = load(tmp_path / "flat", "store")
    assert split.train.shape == (64, 128) and split.train.y is None and said(split, "128x64")
    later = load_like(str(saved(tmp_path / "a.png")), split.encoding, "optional")
    assert later.patterns.shape == (64, 128) and said(later, "size of the training images")


def test_an_image_file_takes_the_levels_of_the_training_arrays(tmp_path):
    path = saved(tmp_path / "a.png", Image.fromarray(np.eye(8, dtype=np.uint8) * 255))
    np.testing.assert_array_equal(
        load_like(str(path), load("digits").encoding, "ignored").patterns.x[0], np.eye(8) * 16
    )


def test_neither_the_number_of_cores_nor_the_compiled_resizing_changes_anything(tmp_path, monkeypatch):
    for number in range(40):
        noise = np.random.default_rng(number).integers(0, 256, (40 + number, 70, 3), np.uint8)
        saved(tmp_path / "ab"[number % 2] / f"{number}.jpg", Image.fromarray(noise))
    splits = []
    for cores, least in ((1, 10**9), (5, 0)):
        monkeypatch.setattr(folders, "_COMPILED_PIXELS", least)
        monkeypatch.setattr(folders, "usable_cores", lambda cores=cores: cores)
        splits.append(load(tmp_path, size=16))
    assert_same(splits[0].train, splits[1].train)


@pytest.mark.parametrize("damage", [lambda data: data[:48], lambda data: b"", lambda data: b"<html>"])
def test_a_damaged_image_is_named(tmp_path, damage):
    whole = saved(tmp_path / "a/1.png").read_bytes()
    written(tmp_path / "b/2.png", damage(whole))
    with pytest.raises(InputError, match=r"2\.png is damaged"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train/a/1.png", "test/a/1.png"], "--test"),
        (["1.png", "2.png"], "no targets"),
        (["a/1.png"], "only one class"),
    ],
)
def test_a_folder_without_classes_is_not_trained_on(tmp_path, names, message):
    for name in names:
        saved(tmp_path / name)
    with pytest.raises(InputError, match=message):
        load(tmp_path)
