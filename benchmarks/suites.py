"""Each suite prints its tables. `rounds` is for the long runs; short ones take more."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import inputs
from harness import (
    DATA,
    HERE,
    Command,
    compare,
    in_process,
    last_json,
    map_in,
    peer,
    run,
    side_by_side,
    table,
    yolo3,
)
from inputs import TINY, VOC

SCORES = {"yolov3": 0.3, "tiny": 0.005, "yolov2-tiny": 0.1, "yolov7-tiny": 0.5}


def _weights(kind: str) -> Path:
    return TINY if kind == "tiny" else inputs.seeded(kind)


def _detect(kind: str, images: Path, *more: object, model: object = None, output: str = "ours") -> Command:
    options = ["--model", model or _weights(kind), "--size", 416, "--min-score", SCORES[kind], "--output", output]
    return yolo3("detect", "--images", images, *options, *more)


def _loop(engine: str, kind: str, images: Path) -> Command:
    return peer("detect", engine, inputs.onnx(kind), kind, images, engine, SCORES[kind])


def _opencv4(kind: str, images: Path) -> dict[str, Command]:
    """Empty without an environment that has it."""
    if not (python := os.environ.get("YOLO3_OPENCV4_PYTHON")):
        return {}
    run(yolo3("export", "--model", _weights(kind), "--size", 416, "--output", f"cv-{kind}.weights"))
    # OpenCV drops the scores below a head's `thresh`, and runs YOLOv2's NMS on the rest.
    cfg = re.sub(r"\[(yolo|region)\]", rf"[\1]\nthresh={SCORES[kind]}", Path(f"cv-{kind}.cfg").read_text())
    Path(f"opencv-{kind}.cfg").write_text(cfg)
    shutil.copyfile(f"cv-{kind}.weights", f"opencv-{kind}.weights")
    return {
        "opencv4": peer(
            "detect", "opencv4", f"opencv-{kind}.weights", kind, images, "opencv4", SCORES[kind], python=python
        )
    }


def _warm(kind: str) -> None:
    run(_detect(kind, inputs.voc_images(1), "--no-draw"))
    inputs.onnx(kind)


def _voc_map(detections: str) -> str:
    return map_in(run(yolo3("evaluate", "--ground-truth", VOC, "--detections", detections, "--no-report")))


def _rate(output: str = "ours") -> float:
    return json.loads(Path(output, "run.json").read_text())["timings"]["images_per_second"]


def detection(rounds: int) -> None:
    for kind, count in (("yolov3", 100), ("tiny", 500)):
        _warm(kind)
        images = inputs.voc_images(count)
        commands = {
            "yolo3": _detect(kind, images, "--no-draw"),
            "yolo3, drawing": _detect(kind, images, output="drawn"),
        }
        commands |= {engine: _loop(engine, kind, images) for engine in ("onnxruntime", "openvino")}
        commands |= _opencv4(kind, images)
        timings = side_by_side(commands, rounds)
        if kind == "tiny":
            notes = {name: _voc_map("ours" if "yolo3" in name else name) for name in commands}
        else:
            alone = in_process("network_alone", _weights(kind), images, count)["rate"]
            notes = {
                "yolo3": f"{count / timings['yolo3'].seconds / alone:.0%} of the network's own {alone:.2f} a second"
            }
        compare(f"{kind}, {count} images", timings, notes)


def family(rounds: int) -> None:
    """Seeded weights, so the count of boxes stands in for the mAP."""
    images = inputs.voc_images(500)
    for kind in ("yolov2-tiny", "yolov7-tiny"):
        _warm(kind)
        options = "--no-draw", "--score", SCORES[kind]
        commands = {
            "yolo3": _detect(kind, images, *options),
            "yolo3, float32": _detect(kind, images, *options, "--precision", "float32", output="float32"),
            "openvino": _loop("openvino", kind, images),
            **_opencv4(kind, images),
        }
        timings = side_by_side(commands, rounds)
        folders = {"yolo3": "ours/detections", "yolo3, float32": "float32/detections"}
        notes = {name: f"{_boxes_in(folders.get(name, name)) / 500:.1f} boxes an image" for name in commands}
        compare(f"{kind}, 500 images", timings, notes)


def _boxes_in(folder: str) -> int:
    return sum(path.read_text().count("\n") for path in Path(folder).glob("*.txt"))


def deploy(rounds: int) -> None:
    images, rows, exports = inputs.voc_images(250), [], []
    for to, suffix in (("onnx", ".onnx"), ("litert", ".tflite"), ("savedmodel", "")):
        export = ["export", "--model", TINY, "--to", to, "--output"]
        run(yolo3(*export, f"raw-{to}{suffix}"))
        for score in (0.3, 0.005):
            timing = run(yolo3(*export, f"nms-{to}{suffix}", "--nms", "--score", score))
            client = peer("deploy", to, f"nms-{to}{suffix}", f"raw-{to}{suffix}", images, score)
            results = [last_json(client) for _ in range(rounds)]
            ours, theirs = (statistics.median(each[way][0] for each in results) for way in ("inside", "by_hand"))
            boxes = " and ".join(f"{count:.1f}" for _, count in results[0].values())
            rows.append((to, score, f"{ours:.2f} ms", f"{theirs:.2f} ms", f"{theirs / ours:.2f}x", boxes))
        run(_detect("tiny", images, "--no-draw", model=f"nms-{to}{suffix}"))
        exports.append((to, timing, _voc_map("ours")))
    table("tiny, one image", ["Format", "Score", "NMS inside", "Raw heads, NumPy and OpenCV", "Ratio", "Boxes"], rows)
    table("Exporting tiny with NMS at 0.005, and its check", ["Format", "Time and peak memory", ""], exports)


def startup(rounds: int) -> None:
    weights, image = inputs.seeded("yolov3"), inputs.voc_images(1)
    convert = run(yolo3("convert", weights.with_suffix(".cfg"), weights, "yolo.keras", "--size", 416))
    ours = _detect("yolov3", image, model="yolo.keras")
    shutil.rmtree(os.environ["YOLO3_CACHE"], ignore_errors=True)
    first = run(ours)
    timings = side_by_side({"yolo3": ours, "onnxruntime": _loop("onnxruntime", "yolov3", image)}, 7 * rounds)
    compare("One image through YOLOv3, from the second run on", timings)
    rows = [
        ("`--help`", side_by_side({"": yolo3("--help")}, 5)[""]),
        ("`convert` YOLOv3", convert),
        ("The first run", first),
    ]
    table("Starting", ["Work", "Time and peak memory"], rows)


def int8(rounds: int) -> None:
    quantize = ["quantize", "--images", inputs.calibration_images(), "--size", 416]
    for kind, samples in (("tiny", 200), ("yolov3", 8)):  # seeded weights have no accuracy to calibrate for
        if not Path(f"{kind}-int8.onnx").exists():
            run(yolo3(*quantize, "--model", _weights(kind), "--samples", samples, "--output", f"{kind}-int8.onnx"))
    for kind, count in (("yolov3", 200), ("tiny", 500)):
        images = inputs.voc_images(count)
        commands = {"yolo3, int8": _detect(kind, images, "--no-draw", model=f"{kind}-int8.onnx")}
        timings = side_by_side(commands | {"openvino": _loop("openvino", kind, images)}, rounds)
        notes = {"yolo3, int8": _voc_map("ours"), "openvino": _voc_map("openvino")} if kind == "tiny" else None
        compare(f"{kind} in int8, {count} images", timings, notes)


def photographs(rounds: int) -> None:
    _warm("tiny")
    images = inputs.twelve_megapixels()
    commands = {"yolo3": _detect("tiny", images, "--no-draw"), "onnxruntime": _loop("onnxruntime", "tiny", images)}
    compare("tiny, 60 JPEGs of 12 megapixels", side_by_side(commands, rounds))


def video(rounds: int) -> None:
    _warm("tiny")
    clip = inputs.video(720, 450)
    command = ["detect", "--model", TINY, "--video", clip]
    commands = {"yolo3": yolo3(*command, "--output", "drawn-video")}
    outputs = {"yolo3": Path("drawn-video/video.mp4")}
    for preset in ("veryfast", "medium"):  # ours, and the encoder's default
        outputs[f"openvino, {preset}"] = Path(f"{preset}.mp4")
        commands[f"openvino, {preset}"] = peer("video", inputs.onnx("tiny"), clip, f"{preset}.mp4", preset)
    commands["yolo3, --no-draw"] = yolo3(*command, "--no-draw", "--output", "ours")
    if find_spec("trackers"):
        commands["yolo3, --track"] = yolo3(*command, "--track", "--output", "tracked")
    timings = side_by_side(commands, rounds)
    sizes = {name: f"{path.stat().st_size / clip.stat().st_size:.2f} times the input" for name, path in outputs.items()}
    compare("tiny, 450 frames of 720p", timings, sizes)


def _evaluate(folder: Path, *more: object, labels: str = "gt.json", results: str = "detections.json") -> Command:
    return yolo3("evaluate", "--ground-truth", folder / labels, "--detections", folder / results, *more)


def scoring(rounds: int) -> None:
    folder = inputs.scoring_set(5000)
    files, voc = (
        (folder / "gt.json", folder / "detections.json"),
        {"labels": "Annotations", "results": "detection-results"},
    )
    quick = {
        "yolo3": _evaluate(folder, "--no-report"),
        "hotcoco": peer("score", "hotcoco", *files),
        "yolo3, VOC from txt and XML": _evaluate(folder, "--no-report", **voc),
    }
    timings = side_by_side(quick, 7 * rounds)
    timings |= side_by_side({tool: peer("score", tool, *files) for tool in ("faster_coco_eval", "pycocotools")}, rounds)
    compare("Scoring 500,000 detections", timings, {name: map_in(each) for name, each in timings.items()})
    table(
        "COCO, in memory",
        ["Program", "Seconds"],
        [(n, f"{s:.3f}") for n, s in in_process("coco_in_memory", folder).items()],
    )


def scaling(rounds: int) -> None:
    dense = ("--no-report", "--max-detections", 10_000)
    pairs = {
        "5,000 to 50,000 images": [_evaluate(inputs.scoring_set(images), "--no-report") for images in (5000, 50_000)],
        "30 to 300 images of 1,000 objects": [
            _evaluate(inputs.dense_set(images, 1000), *dense) for images in (30, 300)
        ],
        "100 to 1,000 objects in 300 images": [_evaluate(inputs.dense_set(300, each), *dense) for each in (100, 1000)],
    }
    rows = []
    for name, (small, large) in pairs.items():
        a, b = side_by_side({"small": small, "large": large}, 3 * rounds).values()
        rows.append((name, a, b, f"{b.seconds / a.seconds:.1f}x, {b.megabytes / a.megabytes:.1f}x"))
    table("Scoring ten times as much", ["Growth", "From", "To", "Time, memory"], rows)


def readers(rounds: int) -> None:
    from yolo3.datasets.formats import LABEL_FORMATS

    load = [sys.executable, "-c", "import sys, yolo3; assert len(yolo3.load_dataset(sys.argv[1])) == int(sys.argv[2])"]
    rows = []
    for name in LABEL_FORMATS:
        commands = {str(images): [*load, inputs.labels(name, images), images] for images in (10_000, 100_000)}
        a, b = side_by_side(commands, rounds).values()
        rows.append((name, a, b, f"{b.seconds / a.seconds:.1f}x, {b.megabytes / a.megabytes:.1f}x"))
    table("`load_dataset`, 7 boxes an image", ["Format", "10,000 images", "100,000 images", "Time, memory"], rows)


def breadth(rounds: int) -> None:
    _warm("tiny")
    rows = []
    for name, command in {
        "tiny, one image": _detect("tiny", inputs.voc_images(1)),
        "tiny, 200 images of mixed shapes": _detect("tiny", inputs.mixed_shapes(), "--no-draw"),
        "tiny, 70 crowded COCO scenes at `--min-score 0.001`": _detect(
            "tiny", DATA / "coco-val2017-70/images", "--no-draw", "--min-score", 0.001
        ),
        "starter, 2,000 images": yolo3(
            "detect", "--images", inputs.voc_images(2000), "--model", "starter", "--no-draw", "--output", "ours"
        ),
        "tiny, 250 images": _detect("tiny", VOC / "JPEGImages", "--no-draw"),
    }.items():
        rows.append((name, side_by_side({"": command}, rounds)[""], f"{_rate():.1f} images a second once started"))
    large = inputs.scoring_set(5000)
    for name, command in {
        "`evaluate` with the report, 250 images": yolo3("evaluate", "--detections", "ours", "--output", "report"),
        "`evaluate` with the report, 500,000 detections": _evaluate(large, "--output", "report"),
    }.items():
        timing = side_by_side({"": command}, rounds)[""]
        rows.append((name, timing, f"{sum(f.stat().st_size for f in Path('report').rglob('*')) / 1e6:.1f} MB written"))
    rows.append(
        ("`thresholds --per-class`, 250 images", run(yolo3("thresholds", "--detections", "ours", "--per-class")), "")
    )
    rows.append(("`compare`, 250 images", run(yolo3("compare", "ours", "ours")), ""))
    for model in ("starter", TINY):
        call = in_process("one_call", model, next(inputs.voc_images(1).iterdir()))["seconds"]
        rows.append((f"One `YOLO.detect` in a warm process, {Path(model).stem}", f"{1000 * call:.0f} ms", ""))
    table("Everything else", ["Work", "Time and peak memory", ""], rows)


def around(rounds: int) -> None:
    """All that `detect` does around the network."""
    replayed = [sys.executable, HERE / "replayed.py", "outputs.pickle", "detect", "--model", TINY, "--no-draw"]
    Path("outputs.pickle").unlink(missing_ok=True)
    run([*replayed, "--images", inputs.voc_images(250), "--output", "recorded"])
    images = inputs.voc_images(5000)
    commands = {library: peer("decode", library, images) for library in ("simplejpeg", "opencv", "pillow")}
    commands["yolo3 with an engine that takes no time"] = [*replayed, "--images", images, "--output", "replayed"]
    timings = side_by_side(commands, rounds, before=lambda: shutil.rmtree("replayed", ignore_errors=True))
    compare("Decoding 5,000 JPEGs, and the whole of `detect`", timings)
    rows = [
        (name, *in_process("batch_fill", *arguments).values())
        for name, arguments in {
            "1,000 VOC images": [inputs.traffic() / "JPEGImages", 0],
            "60 images of 12 megapixels, in tiles": [inputs.twelve_megapixels(), 640],
        }.items()
    ]
    table("Batches of 32, as a GPU gets them", ["Work", "Canvases", "Batches", "Fill"], rows)


def cluster(rounds: int) -> None:
    """Ray probes outside addresses: run this suite in a network namespace that has only loopback."""
    command = ["detect", "--images", inputs.voc_images(2000), "--model", "starter", "--no-draw", "--output", "ours"]
    rows = []
    for name, more in (("One process", []), ("`--cluster local`", ["--cluster", "local"])):
        rows.append(
            (
                name,
                f"{side_by_side({'': yolo3(*command, *more)}, rounds)[''].seconds:.1f} s",
                f"{1000 / _rate():.2f} ms",
            )
        )
    table("starter, 2,000 images", ["", "Whole process", "For each image, once started"], rows)


def soak(rounds: int) -> None:
    """Linux only."""
    sources = {
        "50,000 images": ["--images", inputs.voc_images(50_000), "--no-draw"],
        "108,000 frames, drawn and encoded": ["--video", inputs.video(360, 108_000), "--size", 128],
    }
    rows = []
    for name, source in sources.items():
        shutil.rmtree("soak", ignore_errors=True)
        command = yolo3("detect", "--model", "starter", "--output", "soak", *source)
        process, samples = (
            subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
            [],
        )
        while process.poll() is None:
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            files = len(list(Path(f"/proc/{process.pid}/fd").iterdir()))
            samples.append(f"{pages * os.sysconf('SC_PAGE_SIZE') >> 20} MB, {files} files")
            time.sleep(1)
        if process.returncode:
            raise SystemExit(f"{command} failed")
        rows.append((name, f"{len(samples)} s", *(samples[int(share * len(samples))] for share in (0.1, 0.5, 0.95))))
    table("Soak", ["Run", "Time", "At 10%", "At 50%", "At 95%"], rows)
