"""The detector."""

import logging
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, overload

import numpy as np
from PIL import Image

from yolo3.errors import Yolo3Error, counted, require_fraction
from yolo3.inference.engines import Engine, EngineName, EngineSettings, Precision
from yolo3.inference.engines.handle import EngineHandle
from yolo3.inference.model_watch import ModelWatch
from yolo3.inference.option_checks import (
    chosen_classes,
    refuse_a_class_as_a_file,
    require_weights_of,
    warn_of_differences,
)
from yolo3.inference.proposing import Job, Proposals, Proposer
from yolo3.inference.selecting import Selection
from yolo3.inference.tracking import Tracker
from yolo3.io.files import PathLike, content_id
from yolo3.io.images import ImageLike, LoadedImage, Pixels, as_image_file, is_upright, load_image
from yolo3.io.runs import Setup
from yolo3.io.thresholds_file import Thresholds, ThresholdsLike, as_thresholds
from yolo3.models.exported import Nms, exported
from yolo3.models.loading import ModelLike, ModelOptions, is_keras_model, load_network
from yolo3.models.network import Network
from yolo3.parallel import ordered_map
from yolo3.structures.boxes import Doubles
from yolo3.structures.detections import Detections
from yolo3.visualize.drawing import draw

if TYPE_CHECKING:
    import keras

    from yolo3.io.video_frames import SourceFrame

log = logging.getLogger(__name__)


_SMALLEST_TILE = 64
_DEFAULT_SCORE, _DEFAULT_IOU = 0.3, 0.45


class _Frame(NamedTuple):
    number: int
    pixels: Pixels
    found: Detections


class Frame(_Frame):
    """One frame of a video: its `number` from 0, its RGB `pixels`, and what was `found`. Its `time` is in seconds."""

    time = 0.0

    def __repr__(self) -> str:
        return f"<Frame {self.number}: {self.found!r}>"


class YOLO:
    """A loaded model that detects. One instance may be used from several threads, and in worker processes.

    Args:
        model_path: A model's name, a `.keras`, `.h5`, `.weights` or exported file, or a Keras model from `load_model`.
            By default `model_data/yolo.keras` or `model_data/yolo.h5` if there is one, else "yolov3".
        score: The lowest score that is reported.
        iou: NMS drops a box that overlaps a better one of its class by more than this.
        thresholds: A thresholds file, or the result of `yolo3.thresholds`. It takes the place of `score`.
        only: Report just these classes.
        max_detections: The most detections for one image.
        tile: Also search overlapping tiles with this many pixels a side.
        engine: "openvino", "keras", or "auto" for Keras on a GPU and OpenVINO otherwise.
        precision: "float32", or "auto" for 16 bits where that is faster.
        gpu_num: 0 keeps off the GPU. One detector uses at most one.
        many_images: Tune the engine for several images at once instead of for one image's latency.
        cfg_path, classes_path, anchors_path, model_image_size: keras-yolo3's names for `cfg`, `classes`, `anchors`
            and `size`. A size of (None, None) runs each image at its own size.
    """

    def __init__(
        self,
        model_path: ModelLike | None = None,
        *,
        score: float = 0.3,
        iou: float = 0.45,
        thresholds: ThresholdsLike | None = None,
        only: str | Collection[str] | None = None,
        max_detections: int = 10_000,
        tile: int | None = None,
        engine: EngineName = "auto",
        precision: Precision = "auto",
        gpu_num: int = 1,
        many_images: bool = False,
        cfg_path: PathLike | None = None,
        classes_path: PathLike | None = None,
        anchors_path: PathLike | None = None,
        model_image_size: int | tuple[int, int] | tuple[None, None] | None = None,
        **options: Unpack[ModelOptions],
    ) -> None:
        require_fraction("`score`", score)
        require_fraction("`iou`", iou)
        if max_detections < 1:
            raise Yolo3Error(f"the cap on detections is {max_detections}, but must be 1 or more")
        if tile is not None and tile < _SMALLEST_TILE:
            raise Yolo3Error(f"a tile's side is {tile}, but must be {_SMALLEST_TILE} pixels or more")
        # Plain numbers, since they are written to run.json.
        self.score, self.iou, self.max_detections = float(score), float(iou), int(max_detections)
        self.tile = int(tile) if tile else None
        self.thresholds = as_thresholds(thresholds)
        self._own_size = model_image_size in ((None, None), [None, None])
        size = None if self._own_size else model_image_size
        aliases: dict[str, Any] = {"cfg": cfg_path, "classes": classes_path, "anchors": anchors_path, "size": size}
        refuse_a_class_as_a_file(options.get("classes"))
        network = load_network(model_path, **{**aliases, **options})
        self.only = None if only is None else chosen_classes(only, network.class_names)
        self._is_wanted = np.array([not self.only or name in self.only for name in network.class_names])
        if self._own_size and network.has_fixed_size:
            raise Yolo3Error(f"{network.name} is built for one input size, so it cannot run each image at its own")
        require_weights_of(self.thresholds, network)
        self.network = network
        self._engine = EngineHandle(network, EngineSettings(engine, precision, many_images, use_gpu=bool(gpu_num)))
        if self._nms_inside:
            self._follow_the_file(self._nms_inside)
        self._watch = ModelWatch(model_path) if is_keras_model(model_path) else None
        self.class_names = list(self.network.class_names)
        self.anchors = np.array(self.network.anchors).reshape(-1, 2)
        self._picked_scores = self.thresholds.for_classes(self.class_names) if self.thresholds else None
        if self.thresholds:
            warn_of_differences(self.thresholds, self.setup, self.network)

    @property
    def _nms_inside(self) -> Nms | None:
        graph = exported(self.network)
        return graph.recipe.nms if graph else None

    def _follow_the_file(self, nms: Nms) -> None:
        """What its NMS has dropped cannot be brought back."""
        if self._own_size:
            raise Yolo3Error(f"{self.network.name}: resizes each image itself, so it cannot run one at its own size")
        if self.iou not in (_DEFAULT_IOU, nms.iou):
            raise Yolo3Error(f"{self.network.name}: has NMS at {nms.iou:g} inside; export it again with that `iou`")
        self.iou, lowest, highest = nms.iou, min(nms.scores), max(nms.scores)
        if not self.tile:
            self.max_detections = min(self.max_detections, nms.max_detections)
        if lowest < highest and not self.thresholds and self.score == _DEFAULT_SCORE:
            self.thresholds = Thresholds(
                default=1, classes=dict(zip(self.network.class_names, nms.scores, strict=True))
            )
        scores = f"scores from {lowest:g}" if lowest == highest else "a threshold for each class"
        message = "%s has NMS inside, with %s, an IoU of %g and at most %d detections; no option brings back the rest."
        log.info(message, self.network.name, scores, nms.iou, nms.max_detections)

    @property
    def lowest_scores(self) -> Doubles:
        """For each class, the score below which the model reports nothing: 0, unless it was exported with NMS."""
        return np.array(self._nms_inside.scores) if self._nms_inside else np.zeros(len(self.class_names))

    def take_weights(self, other: Network) -> None:
        """Goes on with the weights of a network that has the same layers."""
        network = self.network.with_weights_of(other)
        require_weights_of(self.thresholds, network)
        self._engine.use(network)
        self.network = network

    @property
    def model(self) -> keras.Model:
        """The Keras model, built on first use. After you train it or load other weights, `detect` uses those."""
        if self._watch is None:
            from yolo3.models.keras.builder import build_model

            self._watch = ModelWatch(build_model(self.network))
        return self._watch.model

    def _follow_model(self) -> None:
        if self._watch:
            self._watch.if_changed(self.take_weights)

    def __getstate__(self) -> dict[str, Any]:
        self._follow_model()
        return vars(self) | {"_watch": None}

    @property
    def engine(self) -> Engine:
        return self._engine.get()

    @property
    def setup(self) -> Setup:
        return Setup(
            model=self.network.name,
            engine=self.engine.name,
            precision=self.engine.precision,
            size=self.network.size,
            resize=self.network.resize,
            iou=self.iou,
            tile=self.tile,
        )

    @property
    def class_scores(self) -> Doubles:
        """The score that each class must reach."""
        return np.full(len(self.class_names), self.score) if self._picked_scores is None else self._picked_scores

    @property
    def pixels_needed(self) -> int | None:
        """The side down to which a large JPEG may be decoded at a reduced scale, if at all."""
        return None if self.tile or self._own_size or self._nms_inside else max(self.network.size)

    def __str__(self) -> str:
        return f"{self.setup} on the {self.engine.device}"

    def __repr__(self) -> str:
        return f"<YOLO {self.network.name}: {counted(len(self.class_names), 'class')}>"

    @overload
    def detect(self, image: ImageLike, min_score: float | None = None) -> Detections: ...  # type: ignore[overload-overlap]
    @overload
    def detect(self, image: Sequence[ImageLike], min_score: float | None = None) -> list[Detections]: ...

    def detect(self, image: Any, min_score: float | None = None) -> Detections | list[Detections]:
        """What is in an image. A list of images, or an (n, height, width, 3) array, gives a list.

        Args:
            image: A path, an open file or its bytes, a PIL image, or a uint8 RGB array.
            min_score: Takes the place of `score` and `thresholds`. For mAP, give a low one, such as 0.005.
        """
        require_fraction("`min_score`", min_score or 0)
        self._follow_model()
        min_scores = self.class_scores if min_score is None else np.full(len(self.class_names), min_score)
        read = partial(load_image, pixels_needed=self.pixels_needed)
        if not _is_several(image):
            return next(self.each([_read_once(image)], read, self._finish, min_scores, live=True))
        return list(
            self.each(map(_read_once, image), read, self._finish, min_scores, with_pixels=isinstance(image, Iterator))
        )

    def _finish(self, job: Job[ImageLike]) -> Detections:
        found = self._found(job)
        return replace(found, trained_on=self.was_trained_on(job.item)) if self.network.trained_on else found

    def _found(self, job: Job[Any]) -> Detections:
        job.require_proposals()
        if job.found.capped:
            log.warning("Only the best %d detections were kept; raise `max_detections` for more.", self.max_detections)
        return job.found

    def was_trained_on(self, image: ImageLike) -> bool | None:
        """It can be told only of a file, and only by a model that recorded its training images."""
        file = as_image_file(image) if self.network.trained_on else None
        return None if file is None else content_id(file) in self.network.trained_on

    def detect_image(self, image: ImageLike) -> Image.Image:
        """The drawn image. As in keras-yolo3, an upright RGB PIL image is drawn on in place."""
        read = _read_once(image)
        drawn = draw(read, self.detect(read))
        if isinstance(image, Image.Image) and image.mode == "RGB" and is_upright(image):
            image.paste(drawn)
            return image
        return drawn

    def detect_video(self, source: PathLike | int, track: bool = False) -> Generator[Frame]:
        """The frames of a file, a camera or a stream, each with its `number`, `time`, `pixels` and what was `found`.

        Args:
            source: A live one drops frames rather than lag.
            track: Give each object an id, in `found.track_ids`. It needs the `track` extra.
        """
        from yolo3.io.video import open_video

        video = open_video(source)
        tracker = Tracker(float(video.rate)) if track else None
        self._follow_model()
        with closing(video.frames()) as frames:
            jobs = self.each(frames, frame_image, lambda job: job, self.class_scores, True, video.is_live)
            for job in jobs:
                found, time = self._found(job), float(job.item.time)
                frame = Frame(job.item.number, job.item.pixels, tracker.with_ids(found, time) if tracker else found)
                frame.time = time
                yield frame

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T], live: bool = False) -> Generator[R]:
        """`function` of each item, in order, on enough threads to keep a CPU engine busy. `live` reads none ahead.

        Calls of `detect` do not share a batch, so for a GPU give `detect` a list, with `many_images=True`.
        """
        if live:
            return (function(item) for item in items)
        return ordered_map(function, items, threads=self.engine.parallel_images + 1)

    def each[T, R](
        self,
        items: Iterable[T],
        read: Callable[[T], LoadedImage],
        finish: Callable[[Job[T]], R],
        min_scores: Doubles,
        with_pixels: bool = False,
        live: bool = False,
    ) -> Generator[R]:
        """Detects in what `read` makes of each item, and gives what `finish` makes of that, in order.

        Both run on threads. Give `with_pixels` if the items hold pixels, or if `finish` wants them. No `live` item is
        read ahead.
        """
        selection, proposer = self._selection(self.iou), self._proposer(min_scores)

        def select(jobs: list[Job[T]]) -> list[R]:
            good = [job for job in jobs if not job.error]
            for job, found in zip(good, selection([job.proposals for job in good]), strict=True):
                job.found = found
            return [finish(job) for job in jobs]

        if live:
            return (select([proposer.job(item, read)])[0] for item in items)
        return proposer.each(items, read, select, with_pixels)

    def close_session(self) -> None:
        """Frees the engine's memory. The detector cannot be used afterwards."""
        self._watch = None
        self._engine.close()

    def propose(self, image: LoadedImage, min_scores: Doubles) -> Proposals:
        """The slow half of `detect`: run the network and decode."""
        return self._proposer(min_scores).one(image)

    def select(self, proposals: Proposals, iou: float) -> Detections:
        """The quick half of `detect`: NMS, and the way back to the image's pixels."""
        return self._selection(iou)([proposals])[0]

    def _proposer(self, min_scores: Doubles) -> Proposer:
        min_scores = np.where(self._is_wanted, min_scores, np.inf)
        return Proposer(self.engine, self.network, min_scores, self.tile, self._own_size)

    def _selection(self, iou: float) -> Selection:
        selection = Selection(iou, self.network.heads[-1].distance_exponent, self.max_detections)
        if not (inside := self._nms_inside) or self.tile:
            return selection
        return selection._replace(iou=iou if iou < inside.iou else None, full_at=inside.max_detections)


def frame_image(frame: SourceFrame) -> LoadedImage:
    return LoadedImage.of(frame.pixels)


def _is_several(images: object) -> bool:
    if isinstance(images, np.ndarray):
        return images.ndim == 4
    return isinstance(images, list | tuple | Iterator) and not hasattr(images, "read")  # a file is an iterator too


def _read_once(image: ImageLike) -> ImageLike:
    """An open file as its bytes, because a stream cannot be read twice."""
    file = as_image_file(image)
    return image if file is None else file
