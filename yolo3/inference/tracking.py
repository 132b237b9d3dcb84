"""An id for each object, the same from frame to frame. The tracker is BoT-SORT, from the `trackers` package.

Its ByteTrack loses an object after an occlusion if the boxes' sizes jitter, as a small model's do.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.structures.detections import NO_TRACK, Detections

_CONFIRMING_FRAMES = 3  # in a row, so that a flicker is not counted as an object
_SECONDS_HIDDEN = 2
_LONGEST_STEP = 0.5  # seconds; a longer time between two frames, as in a time-lapse, is not time out of sight


class Tracker:
    """Each class is tracked by itself. Ids count from 1, over all classes."""

    def __init__(self, frame_rate: float) -> None:
        try:
            import supervision
            import trackers
        except ImportError as error:
            raise Yolo3Error("`track` needs a tracker; in the project's folder, run: pip install '.[track]'") from error
        self._boxes, self._bot_sort, self._frame_rate = supervision.Detections, trackers.BoTSORTTracker, frame_rate
        self._trackers: dict[int, Any] = {}
        self._is_first_frame, self._clock, self._last_time = True, 0.0, -np.inf
        self._ids: dict[tuple[int, int], int] = {}  # for a class and its tracker's own id

    def with_ids(self, found: Detections, time: float) -> Detections:
        """Every box counts as confident, since `found` has passed the user's thresholds."""
        self._clock += min(time - self._last_time, _LONGEST_STEP)
        self._last_time = time
        ids = np.full(len(found), NO_TRACK)
        for class_id in sorted({*self._trackers, *found.class_ids.tolist()}):
            rows = np.flatnonzero(found.class_ids == class_id)
            tracker = self._trackers.get(class_id) or self._trackers.setdefault(class_id, self._new_tracker())
            tracked = tracker.update(self._boxes(found.boxes[rows], data={"row": rows}), timestamp=self._clock)
            for row, own_id in zip(tracked.data.get("row", ()), tracked.tracker_id.tolist(), strict=True):
                if own_id >= 0:
                    ids[row] = self._ids.setdefault((class_id, own_id), len(self._ids) + 1)
        self._is_first_frame = False
        return replace(found, track_ids=ids)

    def _new_tracker(self) -> Any:
        return self._bot_sort(
            lost_track_buffer=30 * _SECONDS_HIDDEN,  # it counts frames at 30 a second
            frame_rate=self._frame_rate,
            minimum_consecutive_frames=_CONFIRMING_FRAMES,
            instant_first_frame_activation=self._is_first_frame,
            enable_cmc=False,  # following the camera's motion would need optical flow on every frame
        )
