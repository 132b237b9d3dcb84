"""A source's sound in an MP4 file: copied where browsers play it, and else encoded as AAC."""

import logging
from collections import deque
from fractions import Fraction
from typing import Any

import av
import numpy as np

from yolo3.io.video import VideoSource

log = logging.getLogger(__name__)

_LOWEST_MP3_RATE = 16_000  # that MP4 takes
_LEAST_BIT_RATE, _MOST_BIT_RATE = 12_000, 64_000  # for each channel
_SHORTEST_GAP = 0.1  # seconds; it is filled with silence


class SoundWriter:
    def __init__(self, file: Any, source: VideoSource) -> None:
        self._source, self._clock = source, source.new_clock()
        self._waiting = source.sound = deque[av.Packet]()
        self._has_warned = False
        codec = source.audio.codec_context
        is_copied = codec.name == "aac" or (codec.name.startswith("mp3") and codec.sample_rate >= _LOWEST_MP3_RATE)
        self._track = _Copy(file, source) if is_copied else _Aac(file, source)

    def write(self, until: Fraction | float) -> None:
        while self._waiting and self._clock.end < until:
            packet = self._waiting.popleft()
            try:
                frames = packet.decode()
                self._track.check(packet)
            except av.FFmpegError, ValueError:
                self._warn_of_damage()
                continue
            tick = Fraction(packet.time_base)
            duration = sum(Fraction(frame.samples, frame.sample_rate) for frame in frames)
            # An AVI file's stamps only count its packets.
            stamp = None if packet.pts is None or self._source.is_avi else packet.pts * tick
            time = self._clock.time_of(stamp, Fraction(duration) or (packet.duration or 1) * tick)
            self._track.add(packet, frames, time)

    def finish(self) -> None:
        self._track.finish()

    def _warn_of_damage(self) -> None:
        if not self._has_warned:
            log.warning("%s: damaged sound is left out, first at %.1f s.", self._source.name, self._clock.end)
        self._has_warned = True


class _Copy:
    def __init__(self, file: Any, source: VideoSource) -> None:
        self._file, self._stream = file, file.add_stream_from_template(source.audio)
        codec = source.audio.codec_context
        self._tick, self._last_stamp = Fraction(1, codec.sample_rate or 48_000), -np.inf
        self._needs_header = codec.name == "aac" and not codec.extradata

    def check(self, packet: av.Packet) -> None:
        """The muxer would end the run at a packet that has lost its ADTS header."""
        if self._needs_header and int.from_bytes(bytes(packet)[:2]) >> 4 != 0xFFF:
            raise ValueError

    def add(self, packet: av.Packet, frames: list[av.AudioFrame], time: Fraction) -> None:
        duration = round((packet.duration or 0) * Fraction(packet.time_base) / self._tick)
        self._last_stamp = max(round(time / self._tick), self._last_stamp + 1)
        packet.stream, packet.time_base = self._stream, self._tick
        packet.pts, packet.dts, packet.duration = self._last_stamp, self._last_stamp, duration
        self._file.mux(packet)

    def finish(self) -> None:
        pass


class _Aac:
    def __init__(self, file: Any, source: VideoSource) -> None:
        codec = source.audio.codec_context
        self._rate = min(av.Codec("aac", "w").audio_rates, key=lambda rate: abs(rate - codec.sample_rate))
        self._layout, self._channels = ("mono", 1) if codec.layout.nb_channels == 1 else ("stereo", 2)
        self._file, self._stream = file, file.add_stream("aac", self._rate, layout=self._layout)
        wanted = 1.5 * source.sizes.sound_rate / self._channels if source.sizes else _MOST_BIT_RATE
        most = min(_MOST_BIT_RATE, 4 * self._rate)
        self._stream.codec_context.bit_rate = self._channels * int(np.clip(wanted, _LEAST_BIT_RATE, most))
        self._setup: tuple[object, ...] = ()  # the source's rate and channels, which may change on the way
        self._resampler: Any = None
        self._samples = 0

    def check(self, packet: av.Packet) -> None:
        pass

    def add(self, packet: av.Packet, frames: list[av.AudioFrame], time: Fraction) -> None:
        if (gap := round(time * self._rate) - self._samples) > _SHORTEST_GAP * self._rate:
            for start in range(0, gap, self._rate):
                silence = np.zeros((self._channels, min(self._rate, gap - start)), np.float32)
                self._encode(av.AudioFrame.from_ndarray(silence, "fltp", self._layout))
        for frame in frames:
            if (setup := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._setup:
                self._setup, self._resampler = setup, av.AudioResampler("fltp", self._layout, self._rate)
            frame.pts = None
            for resampled in self._resampler.resample(frame):
                self._encode(resampled)

    def _encode(self, frame: av.AudioFrame) -> None:
        frame.sample_rate, frame.time_base, frame.pts = self._rate, Fraction(1, self._rate), self._samples
        self._samples += frame.samples
        self._file.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._file.mux(self._stream.encode(None))
