"""Small videos for the tests."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image
from support import SAMPLES

RATE = 25


def moving(count, size=(160, 120)):
    image = np.asarray(Image.open(SAMPLES / "coffee.jpg"))
    return [image[100 + number :, 200 + 2 * number :][: size[1], : size[0]].copy() for number in range(count)]


def write_clip(
    name, frames, times=None, sound=None, sound_seconds=1.0, prepare=lambda stream: None, crf=23, sound_rate=16_000
):
    """H.264. `times` are in milliseconds, and `sound` names a codec."""
    with av.open(name, "w") as file:
        video = file.add_stream("libx264", RATE, {"crf": str(crf)}, time_base=Fraction(1, 1000))
        codec = video.codec_context
        codec.height, codec.width = frames[0].shape[:2]
        codec.pix_fmt = "yuv444p" if codec.width % 2 else "yuv420p"
        codec.max_b_frames = 0 if times else 2
        prepare(video)
        audio = file.add_stream(sound, sound_rate, layout="mono") if sound else None
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = times[number] if times else number * 1000 // RATE, Fraction(1, 1000)
            file.mux(video.encode(frame))
        file.mux(video.encode(None))
        if audio:
            tone = np.sin(np.arange(int(sound_rate * sound_seconds)) * 2 * np.pi * 440 / sound_rate)
            frame = av.AudioFrame.from_ndarray(tone[None].astype(np.float32) / 2, "flt", "mono")
            frame.sample_rate, frame.pts, frame.time_base = sound_rate, 0, Fraction(1, sound_rate)
            file.mux([*audio.encode(frame), *audio.encode(None)])
    return Path(name)


def frame_times(path):
    with av.open(str(path)) as file:
        return [frame.time for frame in file.decode(video=0)]


def sound_of(path):
    with av.open(str(path)) as file:
        return np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
