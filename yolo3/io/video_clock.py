"""Times from a stream's stamps, which may be missing, start anywhere, or jump."""

from fractions import Fraction

# In seconds. After a longer one, the stamps count as restarted.
_LONGEST_STEP_BACK, _LONGEST_BROADCAST_GAP = Fraction(1, 4), 60
_BROADCAST_FORMATS = ("mpegts", "mpeg", "hls", "rtsp")  # in others, a long gap is a pause in the recording


class Clock:
    def __init__(self, start: Fraction, container_format: str) -> None:
        self._shift, self._closes_gaps = -start, container_format in _BROADCAST_FORMATS
        self._last: Fraction | None = None
        self.end = Fraction(0)  # of the last frame or packet

    def time_of(self, stamp: Fraction | None, duration: Fraction) -> Fraction:
        """In seconds from the start, and always later than the last."""
        time = self.end if stamp is None else stamp + self._shift
        if self._last is not None:
            is_a_jump = self._closes_gaps and time > self.end + _LONGEST_BROADCAST_GAP
            if is_a_jump or time < self._last - _LONGEST_STEP_BACK:
                self._shift += self.end - time
                time = self.end
            elif time <= self._last:
                time = (self._last + self.end) / 2  # so that the true times soon catch up
        self._last, self.end = time, time + duration
        return time
