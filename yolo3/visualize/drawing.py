"""Boxes and labels on an image."""

from colorsys import hsv_to_rgb
from functools import lru_cache

from noto_cjk_sans_otc import FONT_PATH
from PIL import Image, ImageDraw, ImageFont

from yolo3.io.images import ImageLike, Pixels, load_pixels
from yolo3.structures.detections import NO_TRACK, Detections

FONT_FILE = str(FONT_PATH)  # Latin, Greek, Cyrillic, Chinese, Japanese and Korean
_SIMPLIFIED_CHINESE_FACE = 2
_GOLDEN_RATIO = 0.618033988749895


def class_colour(class_id: int) -> tuple[int, int, int]:
    """Light enough for black text, and far from the colours of the neighbouring classes."""
    red, green, blue = hsv_to_rgb((0.12 + class_id * _GOLDEN_RATIO) % 1, 0.62, 1.0)
    return int(255 * red), int(255 * green), int(255 * blue)


def draw(image: ImageLike, found: Detections) -> Image.Image:
    """A copy of the image with the boxes, names, scores and any track ids drawn on it.

    Args:
        image: Anything that `YOLO.detect` takes as one image.
        found: From any model, filtered or merged, or made by hand.
    """
    return draw_detections(load_pixels(image), found)


def draw_detections(pixels: Pixels, found: Detections) -> Image.Image:
    image = Image.fromarray(pixels)
    pen = ImageDraw.Draw(image)
    text_size = max(12, round(max(image.size) / 40))
    track_ids = [NO_TRACK] * len(found) if found.track_ids is None else found.track_ids.tolist()
    boxes = found.boxes.round().astype(int).tolist()
    rows = list(zip(boxes, found.class_ids.tolist(), found.scores, track_ids, strict=True))
    for (left, top, right, bottom), class_id, *_ in reversed(rows):
        corners = left, top, max(left, right - 1), max(top, bottom - 1)
        pen.rectangle(corners, outline=class_colour(class_id), width=max(2, text_size // 6))
    for (left, top, _, _), class_id, score, track_id in reversed(rows):  # the best label ends up on top
        words = [str(found.class_names[class_id]), *[f"#{track_id}"] * (track_id != NO_TRACK), f"{score:.2f}"]
        masks = [_text_mask(word, text_size) for word in words]
        width, height = sum(mask.width for mask in masks), masks[0].height
        x, y = max(0, min(left, image.width - width)), top - height if top >= height else top
        pen.rectangle((x, y, x + width - 1, y + height - 1), fill=class_colour(class_id))
        for mask in masks:
            pen.bitmap((x, y), mask, fill=(0, 0, 0))
            x += mask.width
    return image


@lru_cache(maxsize=16)
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONT_FILE, size, _SIMPLIFIED_CHINESE_FACE, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=1024)
def _text_mask(text: str, size: int) -> Image.Image:
    margin = size // 5
    mask = Image.new("L", (round(_font(size).getlength(text)) + 2 * margin, round(1.3 * size)))
    ImageDraw.Draw(mask).text((margin, size), text, fill=255, font=_font(size), anchor="ls")
    return mask
