"""The published COCO weights: how to recognise them, how they were trained, and where to get them."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path

from yolo3.errors import Yolo3Error
from yolo3.io.addresses import public_address
from yolo3.io.files import cache_folder
from yolo3.models.architectures import ARCHITECTURES
from yolo3.models.hashing import file_sha256
from yolo3.models.network import Network

log = logging.getLogger(__name__)

_ULTRALYTICS = "https://github.com/ultralytics/yolov3/releases/download/v8/"
_ALEXEYAB = "https://github.com/AlexeyAB/darknet/releases/download/"
_PJREDDIE = ("https://data.pjreddie.com/files/", "https://pjreddie.com/media/files/")
_TIMEOUT_SECONDS = (3, 15)  # to connect, and between two pieces


@dataclass(frozen=True)
class Official:
    name: str
    size_in_bytes: int
    sha256: str
    mirrors: tuple[str, ...]
    masks: tuple[tuple[int, ...], ...] | None = None  # where training used others than the architecture's
    weights_id: str = ""  # by which such weights are known in a file that does not record their masks
    trusts_cfg: bool = False  # its published cfgs agree with it, so another size or resize mode there is on purpose

    def network(self) -> Network:
        network = ARCHITECTURES[self.name](80)
        return network.with_masks(self.masks) if self.masks else network

    def correct(self, network: Network) -> Network:
        """A cfg's network with the masks and input size that these weights need."""
        trained = self.network()
        if len(network.heads) != len(trained.heads):
            raise Yolo3Error(f"these are the official {self.name} weights, which the cfg does not describe")
        if self.trusts_cfg:
            resize = network.resize if network.resize_is_known else trained.resize
            return replace(network, resize=resize, resize_is_known=True, official=self.name)
        network = replace(network.with_masks(trained.masks), resize=trained.resize, resize_is_known=True)
        return replace(network, size=trained.size, official=self.name)


OFFICIAL = {
    official.name: official
    for official in (
        Official(
            "yolov3",
            248_007_048,
            "523e4e69e1d015393a1b0a441cef1d9c7659e3eb2d7e15f793f060a21b32f297",
            (_ULTRALYTICS, f"{_ALEXEYAB}darknet_yolo_v3_optimal/", *_PJREDDIE),
        ),
        Official(
            "yolov3-tiny",
            35_434_956,
            "dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c",
            (_ULTRALYTICS, *_PJREDDIE),
            masks=((3, 4, 5), (1, 2, 3)),
            weights_id="d10329a65791502e44025d5ba045aac113e264464a0425689f9239a0a4fc6403",
        ),
        Official(
            "yolov3-spp",
            252_209_544,
            "87a1e8c85c763316f34e428f2295e1db9ed4abcec59dd9544f8052f50de327b4",
            (_ULTRALYTICS, *_PJREDDIE),
        ),
        Official(
            "yolov4-tiny",
            24_251_276,
            "cf9fbfd0f6d4869b35762f56100f50ed05268084078805f0e7989efe5bb8ca87",
            (f"{_ALEXEYAB}yolov4/", f"{_ALEXEYAB}darknet_yolo_v4_pre/"),
        ),
        Official(
            "yolov4",
            257_717_640,
            "e8a4f6c62188738d86dc6898d82724ec0964d0eb9d2ae0f0a9d53d65d108d562",
            (f"{_ALEXEYAB}darknet_yolo_v3_optimal/", f"{_ALEXEYAB}darknet_yolo_v4_pre/"),
            trusts_cfg=True,
        ),
        Official(
            "yolov7-tiny",
            24_967_560,
            "06be302b1564f2e2c3e1db1f5ec02477ac05d0ae82405a8c1b2b8e4111101b66",
            (f"{_ALEXEYAB}yolov4/",),
            trusts_cfg=True,
        ),
    )
}


def recognise(path: Path) -> Official | None:
    size = path.stat().st_size
    same = (each for each in OFFICIAL.values() if size == each.size_in_bytes and file_sha256(path) == each.sha256)
    return next(same, None)


def recognise_weights(network: Network) -> Official | None:
    """In any kind of file."""
    for official in OFFICIAL.values():
        if official.weights_id and network.float_counts == official.network().float_counts:
            return official if network.weights_id() == official.weights_id else None
    return None


def fetch(official: Official) -> Path:
    """The verified weights file, downloaded into the cache if it is not there."""
    path = cache_folder("weights") / f"{official.name}.weights"
    if path.is_file() and file_sha256(path) == official.sha256:
        return path
    remedy = f"get {path.name} yourself and give it as `model`, put it in {path.parent}, or use the starter model"
    if os.environ.get("YOLO3_OFFLINE", "0") not in ("", "0"):
        raise Yolo3Error(f"{official.name} is not in the cache and YOLO3_OFFLINE forbids the download; {remedy}")

    import pooch

    pooch.get_logger().setLevel(logging.ERROR)
    own_mirror = os.environ.get("YOLO3_MIRROR")
    for mirror in [own_mirror.rstrip("/") + "/"] if own_mirror else official.mirrors:
        host = public_address(mirror)
        log.info("Downloading %s (%d MB) from %s", path.name, official.size_in_bytes // 10**6, host)
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS, chunk_size=1 << 18)
        try:
            pooch.retrieve(mirror + path.name, official.sha256, path.name, path.parent, downloader=downloader)
        except ValueError:
            log.warning("%s sent something else than %s: the SHA-256 differs", host, path.name)
        except OSError as error:
            log.warning("%s failed: %s", host, error.strerror or type(error).__name__)
        else:
            return path
    raise Yolo3Error(f"no mirror could supply {path.name}; {remedy}")
