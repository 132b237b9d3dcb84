"""Images as people have them, turned into upright 8-bit RGB."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from yolo3.errors import Yolo3Error
from yolo3.io.files import PathLike

Pixels = NDArray[np.uint8]
ImageFile = PathLike | bytes  # a path, or a file's content
ImageLike = ImageFile | BinaryIO | Image.Image | NDArray[Any]

# Formats are told by content. Naming them keeps Pillow from handing a file to an outside program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
_ANOTHER_FORMAT = (SyntaxError, IndexError, TypeError, struct.error)  # how a reader says that a file is not its kind
MAX_PIXELS = 250_000_000  # above the largest phone cameras' 200 million, which Pillow's own limit is not
_LARGE = 3_000_000  # pixels; anything up to a video frame is decoded whole, so that a file equals its frame
_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height


class LoadedImage(NamedTuple):
    pixels: Pixels
    size: tuple[int, int]  # the original's upright width and height
    sideways: bool = False  # whether it was turned by a quarter to stand upright

    @classmethod
    def of(cls, pixels: Pixels) -> LoadedImage:
        return cls(pixels, (pixels.shape[1], pixels.shape[0]))

    @property
    def reduced(self) -> bool:
        return self.pixels.shape[1::-1] != self.size


def as_image_file(image: ImageLike) -> ImageFile | None:
    """The path or the bytes, if the image is an encoded file. An open file is read to its end."""
    if isinstance(image, str | os.PathLike | bytes):
        return image
    if isinstance(image, bytearray | memoryview):
        return bytes(image)
    file: Any = image
    if isinstance(image, Image.Image) and _is_unread_jpeg(image):
        file.fp.seek(0)
        return file.fp.read()
    if not hasattr(file, "read"):
        return None
    if not isinstance(file.read(0), bytes):
        raise Yolo3Error('the image file was opened as text; open it with "rb"')
    if content := file.read():
        return content
    with suppress(AttributeError, OSError):  # a file that was just written, or read before, stands at its end
        file.seek(0)
    return file.read()


def _is_unread_jpeg(image: Any) -> bool:
    """As `Image.open` leaves it. It counts as its file, which may be decoded at another scale than Pillow would."""
    is_jpeg = image.format in ("JPEG", "MPO")
    return bool(is_jpeg and image.tile and image.fp and not image.decoderconfig and not image.tell())


def load_image(image: ImageLike, pixels_needed: int | None = None) -> LoadedImage:
    if (file := as_image_file(image)) is not None:
        return read_image(file, pixels_needed=pixels_needed)
    return LoadedImage.of(load_pixels(image))


def load_pixels(image: ImageLike) -> Pixels:
    """(height, width, 3) RGB."""
    if (file := as_image_file(image)) is not None:
        return read_image(file).pixels
    if isinstance(image, Image.Image):
        return _rgb(_upright(image))
    if not isinstance(image, np.ndarray):
        raise Yolo3Error(f"got a {type(image).__name__}; give a path, a file or its bytes, a PIL image or an RGB array")
    shaped = image.size and (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4)))
    if image.dtype != np.uint8 or not shaped:
        raise Yolo3Error(f"got a {image.dtype} array of shape {image.shape}; give uint8 RGB, (height, width, 3)")
    if image.shape[2:] == (3,):
        return np.ascontiguousarray(image)
    return _rgb(Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image))


def read_image(path: ImageFile, ignore_exif: bool = False, pixels_needed: int | None = None) -> LoadedImage:
    """A large JPEG is decoded at a half, a quarter or an eighth, as long as its long side keeps `pixels_needed`."""
    with _opened(path) as image:
        width, height = image.size
        if pixels_needed and width * height >= _LARGE:
            image.draft(None, tuple(max(1, side * pixels_needed // max(width, height)) for side in image.size))  # type: ignore[arg-type]
        elif image.format == "JPEG" and image.mode == "RGB" and _orientation(image) not in _TURNS:
            with suppress(ValueError):  # Pillow has the last word on a damaged file
                return LoadedImage.of(_decode_jpeg(image))
        upright = image if ignore_exif else _upright(image)
        sideways = upright.size != image.size
        return LoadedImage(_rgb(upright), (height, width) if sideways else (width, height), sideways)


def _decode_jpeg(opened: Any) -> Pixels:
    """Pillow's very pixels, without its two copies, which it makes under the GIL."""
    opened.fp.seek(0)
    return simplejpeg.decode_jpeg(opened.fp.read())


def read_size(path: PathLike) -> tuple[int, int, bool]:
    """The upright width and height, and whether the file stores the image on its side."""
    with _opened(path) as image:
        sideways = _orientation(image) in _SIDEWAYS
        stored = image.size if image.format != "TIFF" or not sideways else image.size[::-1]  # Pillow turns a TIFF's
        return (stored[1], stored[0], True) if sideways else (*stored, False)


@contextmanager
def _opened(path: ImageFile) -> Iterator[Image.Image]:
    name = f"the file of {len(path):,} bytes" if isinstance(path, bytes) else path
    try:
        with _open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has {image.width}x{image.height} pixels, and the limit is {MAX_PIXELS:,}")
            yield image
    except UnidentifiedImageError as error:
        hint = "" if isinstance(path, bytes) else ", or give `video`"
        raise Yolo3Error(f"{name}: is not an image that can be read; save it as JPEG{hint}") from error
    except Exception as error:  # Pillow's decoders raise many kinds
        raise Yolo3Error(f"{name}: cannot be read: {getattr(error, 'strerror', None) or error}") from error


def _open(path: ImageFile) -> Image.Image:
    """Like `Image.open`, but under our limit on pixels, without changing Pillow's own for the whole process."""

    def source() -> Any:
        return BytesIO(path) if isinstance(path, bytes) else os.fspath(path)

    with source() if isinstance(path, bytes) else open(path, "rb", buffering=0) as file:  # noqa: PTH123
        start = file.read(32)
    for name in _FORMATS:
        if name not in Image.OPEN:
            Image.preinit()  # the usual formats, which is much quicker than all
        if name not in Image.OPEN:
            Image.init()
        reader, accepts = Image.OPEN.get(name, (None, None))
        if reader and accepts and accepts(start) is True:
            with suppress(*_ANOTHER_FORMAT):
                return reader(source(), None)  # type: ignore[arg-type]

    import pi_heif  # not registered with Pillow, which would change what the host program can open

    if not pi_heif.is_supported(start):
        raise UnidentifiedImageError
    return pi_heif.HeifImageFile(source())


def raise_pillows_limit() -> None:
    """For a process that is ours alone. Pillow applies its own, lower limit to a TIFF as it loads."""
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except SyntaxError, ValueError, struct.error:  # damaged EXIF data; the image itself may be fine
        return None


def fit_within(image: Image.Image, side: int) -> Image.Image:
    """Pillow's own `thumbnail` can leave a very long image without a row."""
    scale = side / max(image.size)
    size = max(1, int(image.width * scale)), max(1, int(image.height * scale))
    return image.resize(size, Image.Resampling.BILINEAR) if scale < 1 else image


def is_upright(image: Image.Image) -> bool:
    image.load()  # a TIFF is turned as it loads
    return _orientation(image) not in _TURNS


def _upright(image: Image.Image) -> Image.Image:
    # Pillow's exif_transpose also writes the tags anew, and fails on any that is malformed.
    return image if is_upright(image) else image.transpose(_TURNS[_orientation(image)])


def _rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's own conversion would clip these to white
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        peak = values.max()
        white = next((top for top in (1, 255, 4095) if peak <= top), 65535)  # 16-bit files often hold 8 or 12 bits
        image = Image.fromarray(np.rint(np.clip(values * (255 / white), 0, 255)).astype(np.uint8))
    if image.has_transparency_data:  # on white, as viewers show it
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
