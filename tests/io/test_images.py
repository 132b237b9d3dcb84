from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from support import DATA, needs_data, write_files

from yolo3 import Yolo3Error
from yolo3.io.image_sets import find_images, result_names
from yolo3.io.images import load_pixels, read_image, read_size

IMAGE = np.random.default_rng(0).integers(256, size=(6, 10, 3), dtype=np.uint8)
GREY = np.repeat(IMAGE[..., :1], 3, axis=2)
PALETTED = Image.fromarray(np.arange(60, dtype=np.uint8).reshape(6, 10))
PALETTED.putpalette(IMAGE.tobytes())  # not quantize(), which may merge colours even when all of them fit


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.png", Image.fromarray(IMAGE[..., 0]), GREY),
        ("sixteen.png", Image.fromarray(IMAGE[..., 0].astype(np.uint16) * 257), GREY),
        ("float.tif", Image.fromarray(IMAGE[..., 0] / np.float32(255)), GREY),
        ("cmyk.tif", Image.fromarray(IMAGE).convert("CMYK"), IMAGE),
        ("opaque.png", Image.fromarray(IMAGE).convert("RGBA"), IMAGE),
        ("clear.png", Image.fromarray(np.dstack([IMAGE, np.zeros((6, 10), np.uint8)])), np.full_like(IMAGE, 255)),
        ("palette.png", PALETTED, IMAGE),
        ("图片 é.BMP", Image.fromarray(IMAGE), IMAGE),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    assert np.array_equal(load_pixels((tmp_path / name).rename(tmp_path / f"{name}.jpg")), expected)
    assert np.array_equal(load_pixels(image), expected)


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
def test_exif_rotation_is_applied(tmp_path, suffix):
    exif, path = Image.Exif(), tmp_path / f"turned.{suffix}"
    exif[0x0112] = 6
    Image.fromarray(np.rot90(IMAGE)).save(path, exif=exif)
    assert read_size(path) == (10, 6, True)
    assert load_pixels(path).shape == load_pixels(Image.open(path)).shape == IMAGE.shape
    if suffix == "png":
        assert np.array_equal(load_pixels(path), IMAGE)
        assert np.array_equal(read_image(path, ignore_exif=True)[0], np.rot90(IMAGE))


@needs_data
def test_heic_is_read_without_changing_pillow():
    pixels = load_pixels(DATA / "media/dog.HEIC")
    assert read_size(DATA / "media/dog.HEIC") == (*pixels.shape[1::-1], False)
    plain = Image.open(DATA / "parity/dog_416x320.png").convert("RGB")
    assert np.abs(np.asarray(Image.fromarray(pixels).resize(plain.size), float) - plain).mean() < 12
    assert "HEIF" not in Image.OPEN


def test_a_float_array_is_refused():
    with pytest.raises(Yolo3Error, match="uint8"):
        load_pixels(IMAGE / 255)


def test_result_names_never_collide():
    files = ["a.jpg", "A.png", "a.jpg.png", "b.c.jpg", "one/a.jpg", "two/a.jpg"]
    assert result_names(files) == ["a.jpg", "A.png", "a.jpg.png", "b.c", "one/a", "two/a"]


def test_folders_and_lists(tmp_path):
    litter = {"._a.jpg": "", "__MACOSX/a.jpg": "", "notes.md": ""}
    listing = '\ufeffsub\\b.PNG\r\n\r\n"a.jpg"\r\na.jpg'
    write_files(tmp_path / "set", {"a.jpg": "", "sub/b.PNG": "", "list.txt": listing, **litter})
    (tmp_path / "set/sub/loop").symlink_to(tmp_path / "set")
    assert find_images(tmp_path / "set").files == find_images(tmp_path / "set/list.txt").files == ["a.jpg", "sub/b.PNG"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_equals_pillows(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(IMAGE).save("a.png", exif=exif)
    assert np.array_equal(load_pixels("a.png"), ImageOps.exif_transpose(Image.open("a.png")))


def test_damaged_exif_twelve_bits_and_nan():
    Image.fromarray(IMAGE).save("a.png", exif=b"Exif\0\0rubbish!!")
    assert np.array_equal(load_pixels("a.png"), IMAGE)
    assert load_pixels(Image.fromarray(np.uint16([[0, 4095]])))[0, :, 0].tolist() == [0, 255]
    assert load_pixels(Image.fromarray(np.float32([[np.nan, 0.2]])))[0, :, 0].tolist() == [0, 51]


@pytest.mark.parametrize(
    "settings", [{"subsampling": 0}, {"subsampling": 2}, {"progressive": True}, {"keep_rgb": True}]
)
def test_the_quick_jpeg_decoder_gives_pillows_pixels(settings):
    noise = np.random.default_rng(0).integers(256, size=(37, 51, 3), dtype=np.uint8)
    Image.fromarray(noise).save("a.jpg", **settings)
    whole = Path("a.jpg").read_bytes()
    with_litter = whole.replace(b"\xff\xda", b"\0\0\xff\xda", 1)  # which only Pillow passes over
    for content in (whole, with_litter):
        assert np.array_equal(read_image(content).pixels, np.asarray(Image.open("a.jpg")))
    with pytest.raises(Yolo3Error, match="truncated"):
        read_image(whole[:-200])
