import numpy as np
import pytest
from PIL import Image
from support import SAMPLES, iou

from yolo3 import YOLO
from yolo3.inference.tiling import tile_windows
from yolo3.io.images import read_image


def test_a_large_jpeg_is_decoded_small_and_its_boxes_stay_in_place(cli):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(SAMPLES / "astronaut.jpg").resize((3000, 3200)).rotate(90, expand=True).save("large.jpg", exif=exif)
    image = read_image("large.jpg", pixels_needed=320)
    assert (image.pixels.shape, image.size, image.sideways) == ((400, 375, 3), (3000, 3200), True)
    yolo = YOLO("starter")
    reduced, whole = yolo.detect("large.jpg"), yolo.detect(Image.open("large.jpg"))
    assert reduced.names[0] == whole.names[0] and iou(reduced.boxes[0], whole.boxes[0]) > 0.9
    cli("detect", "--model", "starter", "--images", "large.jpg")
    assert Image.open("result/images/large.jpg").size == (3000, 3200)


@pytest.mark.parametrize("size", [(641, 100), (3840, 2160), (700, 5000)])
def test_tiles_cover_the_image_and_overlap(size):
    windows = np.array(tile_windows(*size, 640))
    assert (*windows[:, :2].min(axis=0), *windows[:, 2:].max(axis=0)) == (0, 0, *size)
    assert all(np.diff(np.unique(windows[:, axis])).max(initial=0) <= 480 for axis in (0, 1))


def test_tiles_find_a_small_object_once():
    scene = Image.new("RGB", (3840, 2160), "grey")
    scene.paste(Image.open(SAMPLES / "camera.jpg").resize((150, 150)), (2000, 1000))
    person = np.array([0, 63, 333, 512]) * 150 / 512 + [2000, 1000, 2000, 1000]
    plain, tiled = (YOLO("starter", tile=tile, score=0.2).detect(scene) for tile in (None, 640))
    assert [sum(iou(box, person) > 0.5 for box in found.boxes) for found in (plain, tiled)] == [0, 1]
