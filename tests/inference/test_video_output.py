"""What a drawn video keeps of its source. OpenCV's decoder is the oracle for pixels."""

import csv
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from clips import RATE, frame_times, moving, sound_of, write_clip
from PIL import Image
from support import DATA, SAMPLES

from yolo3 import YOLO, Detections, Yolo3Error, detect, draw
from yolo3.inference.tracking import Tracker
from yolo3.io.video import open_video

OUTPUT = Path("result/video.mp4")


@pytest.fixture
def copy(toy, caplog):
    def run(clip):
        detect(video=clip, model=toy, score=1)
        assert not [record for record in caplog.records if record.levelname == "WARNING"]
        with av.open(str(OUTPUT)) as file:
            codec = file.streams[0].codec_context
            assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
            return codec.width, codec.height, file.streams[0].sample_aspect_ratio

    return run


def first_frame(path):
    return cv2.VideoCapture(str(path)).read()[1][..., ::-1].astype(int)


@pytest.mark.parametrize("name", ["variable-rate.mp4", "portrait-with-sound.mp4"])
def test_real_clips(copy, name):
    if not (clip := DATA / "media" / name).exists():
        pytest.skip("needs the shared data")
    copy(clip)
    assert frame_times(OUTPUT) == frame_times(clip)
    assert np.abs(first_frame(OUTPUT) - first_frame(clip)).mean() < 5
    assert "sound" not in name or np.array_equal(sound_of(OUTPUT), sound_of(clip))


def test_a_variable_rate(copy):
    times = [0, 33, 66, 100, 600, 1100, 1133, 2700]
    copy(write_clip("in.mkv", moving(8), times))
    assert frame_times(OUTPUT) == pytest.approx([each / 1000 for each in times])


@pytest.mark.parametrize(("name", "codec"), [("in.mp4", "aac"), ("in.mov", "pcm_mulaw"), ("in.ts", "mp2")])
def test_sound_is_kept_even_if_it_outlasts_the_video(copy, name, codec):
    copy(write_clip(name, moving(10), sound=codec, sound_seconds=2))
    sound = sound_of(OUTPUT)
    assert len(sound) == pytest.approx(32_000, abs=2500) and len(frame_times(OUTPUT)) == 10
    assert np.abs(np.fft.rfft(sound)).argmax() * 16_000 / len(sound) == pytest.approx(440, abs=2)


@pytest.mark.parametrize(("name", "codec", "rate"), [("in.avi", "ac3", 48_000), ("in.mkv", "mp3", 8000)])
def test_sound_that_mp4_cannot_take_as_it_is(copy, name, codec, rate):
    copy(write_clip(name, moving(25), sound=codec, sound_rate=rate))
    assert len(sound_of(OUTPUT)) == pytest.approx(rate, rel=0.3)


def test_joined_recordings_run_on_though_their_sound_changes(toy):
    parts = [
        write_clip("part.ts", moving(25), sound="mp2", sound_rate=rate, sound_seconds=1).read_bytes()
        for rate in (16_000, 44_100)
    ]
    Path("in.ts").write_bytes(b"".join(parts))
    detect(video="in.ts", model=toy)
    assert frame_times(OUTPUT)[-1] == pytest.approx(2, abs=0.2) and len(sound_of(OUTPUT)) > 20_000


@pytest.mark.parametrize("codec", ["aac", "ac3"])
def test_lost_packets_of_sound_do_not_cost_the_video(toy, codec):
    content = write_clip("whole.ts", moving(25), sound=codec, sound_rate=48_000).read_bytes()
    packets = [content[start : start + 188] for start in range(0, len(content), 188)]
    of_sound = [place for place, packet in enumerate(packets) if packet[1:3] == b"\x01\x01"]
    Path("in.ts").write_bytes(b"".join(packet for place, packet in enumerate(packets) if place not in of_sound[20::23]))
    assert len(of_sound) > 30 and detect(video="in.ts", model=toy).frames == len(frame_times(OUTPUT)) == 25


def test_a_recording_that_starts_at_a_late_time_keeps_its_quality(copy):
    copy(write_clip("in.mkv", moving(25), [3_600_000 + 40 * number for number in range(25)]))
    assert frame_times(OUTPUT)[0] == 0 and np.abs(first_frame(OUTPUT) - first_frame("in.mkv")).mean() < 5


def test_the_drawn_video_is_never_its_own_input(copy, toy):
    copy(write_clip("in.mp4", moving(2)))
    with pytest.raises(Yolo3Error, match="another `output`"):
        detect(video="result/../result/video.mp4", model=toy, no_draw=True)


@pytest.mark.slow
def test_a_time_lapse_is_tracked_and_a_flicker_is_not():
    pytest.importorskip("trackers")
    tracker, both = Tracker(1 / 3), Detections([[0, 0, 9, 9]] * 2, [0.9, 0.4], [0, 1], ["still", "flicker"])
    ids = [tracker.with_ids(both if step == 2 else both[0], 3 * step).track_ids.tolist() for step in range(4)]
    assert ids == [[1], [1], [1, -1], [1]]


def test_a_file_that_was_trimmed_without_encoding_is_whole(copy):
    with av.open(str(write_clip("whole.mp4", moving(30)))) as whole, av.open("in.mp4", "w") as trimmed:
        stream = trimmed.add_stream_from_template(whole.streams[0])
        for packet in (packet for packet in whole.demux() if packet.size):
            cut = round(Fraction(12, RATE) / Fraction(packet.time_base))
            packet.pts, packet.dts, packet.stream = packet.pts - cut, packet.dts - cut, stream
            trimmed.mux(packet)
    copy("in.mp4")
    assert frame_times(OUTPUT) == frame_times("in.mp4") and len(frame_times(OUTPUT)) == 18


@pytest.mark.parametrize("turns", range(4))
def test_rotation_odd_sides_and_wide_pixels(copy, turns):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(90 * turns)

    clip = write_clip("in.mp4", moving(3, (161, 97)), prepare=prepare)
    assert copy(clip) == ((98, 162, Fraction(3, 4)) if turns % 2 else (162, 98, Fraction(4, 3)))
    expected = first_frame(clip)
    assert np.abs(first_frame(OUTPUT)[: len(expected), : expected.shape[1]] - expected).mean() < 6


def test_a_mirrored_recording():
    clip = write_clip("in.mp4", moving(1), prepare=lambda stream: stream.set_display_rotation(0, hflip=True))
    assert np.abs(next(open_video(clip).frames()).pixels.astype(int) - moving(1)[0][:, ::-1]).mean() < 6


@pytest.mark.parametrize("tags", [(1, 1, 1), (6, 6, 6), (9, 9, 18)])
def test_colours_and_their_tags_come_through(copy, tags):
    def prepare(stream):
        codec = stream.codec_context
        codec.colorspace, codec.color_primaries, codec.color_trc = tags

    copy(write_clip("in.mp4", moving(3), prepare=prepare))
    old, new = (next(open_video(path).frames()).decoded for path in ("in.mp4", OUTPUT))
    assert (new.colorspace, new.color_primaries, new.color_trc) == tags
    assert abs(new.to_ndarray().mean() - old.to_ndarray().mean()) < 1.5


def test_a_small_file_stays_small(toy):
    clip = write_clip("in.mp4", moving(75), crf=36)
    assert detect(video=clip, model=toy, score=0.1).counts
    assert OUTPUT.stat().st_size < 2 * clip.stat().st_size


def table():
    with Path("result/detections.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_and_the_summary(cli, toy):
    said = cli(
        "detect", "--model", toy, "--video", write_clip("in.mp4", moving(6)), "--score", 0.1, "--only", 1, "--crops"
    )
    frames = list(YOLO(toy, score=0.1, only="1").detect_video("in.mp4"))
    expected = [
        [frame.number + 1, frame.time, 1, score, *box]
        for frame in frames
        for score, box in zip(frame.found.scores, frame.found.boxes, strict=True)
    ]
    np.testing.assert_allclose([list(map(float, row.values())) for row in table()], expected, atol=0.011)
    assert f"The most in one frame at --score 0.1: {max(len(frame.found) for frame in frames)} 1" in said.out
    assert len(list(Path("result/crops/1").iterdir())) == len(expected)


@pytest.mark.slow
def test_each_object_keeps_one_id_through_an_occlusion(cli):
    pytest.importorskip("trackers")
    cat = Image.open(SAMPLES / "chelsea.jpg").resize((150, 100))
    person = Image.open(SAMPLES / "astronaut.jpg").resize((150, 150))
    frames = []
    for number in range(50):
        frame = Image.new("RGB", (480, 320), (90, 110, 90))
        frame.paste(cat, (300 - 4 * number, 210))
        if not 20 <= number < 30:
            frame.paste(person, (20 + 4 * number, 10))
        frames.append(np.asarray(frame))
    command = ["detect", "--model", "starter", "--video", write_clip("in.mp4", frames), "--only", "cat", "person"]
    said = cli(*command, "--track").out
    assert "2 distinct objects" in said and "1 person" in said and "1 cat" in said
    seen = {(row["class"], row["track_id"]): int(row["frame"]) for row in table() if row["track_id"]}
    assert len(seen) == len({id_ for _, id_ in seen}) == 2 and min(seen.values()) > 40
    found = [frame.found for frame in YOLO("starter", only=["cat", "person"]).detect_video("in.mp4", track=True)]
    assert [str(id_).replace("-1", "") for each in found for id_ in each.track_ids] == [
        row["track_id"] for row in table()
    ]
    people = found[-1][found[-1].names == "person"]
    without_id = Detections(people.boxes, people.scores, people.class_ids, people.class_names)
    assert people.to_columns()["track_id"][0] > 0 and draw(frames[-1], people) != draw(frames[-1], without_id)
