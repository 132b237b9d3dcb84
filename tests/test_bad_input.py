"""Whatever a file holds, the outcome is a result or our own error.

The seeded rounds here are quick. YOLO3_FUZZ_SECONDS=180 runs each reader for that long.
"""

import json
import os
import random
import re
import struct
import subprocess
import sys
import time
import zlib
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from support import toy_cfg, voc_xml, write_files

from yolo3 import Yolo3Error, evaluate
from yolo3.models.loading import load_network

SECONDS = float(os.environ.get("YOLO3_FUZZ_SECONDS", 0))
TOKENS = [
    *(
        b"",
        b"0",
        b"-1",
        b"1e999",
        b"1e308",
        b"-1e308",
        b"1e-320",
        b"nan",
        b"9" * 30,
        b"9" * 5000,
        b"0.5",
        b"2147483647",
    ),
    *(
        b"\0",
        b"\xff",
        b"\n",
        b",",
        b" ",
        b"[",
        b"]",
        b"{}",
        b"[]",
        b"null",
        b'"x"',
        b"true",
        b"../",
        b"<a/>",
        "٣²".encode(),
    ),
]
LABELS = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 80}, {"id": 2, "file_name": "b.jpg"}],
    "categories": [{"id": 1, "name": "dog", "supercategory": "pet"}],
    "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 40], "area": 9, "iscrowd": 0}],
}
SHAPES = {"x": 1, "y": 2, "width": 30, "height": 40, "rotation": 5}, {"points": [[1, 2], [3, 4], [5, 9]]}
RESULTS = [{"original_width": 100, "original_height": 80, "value": shape | {"labels": ["dog"]}} for shape in SHAPES]
FILES = {
    "xml/a.xml": voc_xml(("dog", 1, 2, 30, 40, "<difficult>0</difficult>"), ("cat", 5, 5, 9, 9)),
    "txt/a.txt": "dog 1 2 30 40\ntraffic light 5 5 9 9 difficult\n",
    "yolo/a.txt": "0 0.5 0.5 0.2 0.2\n1 0.3 0.3 0.1 0.1\n",
    "found/a.txt": "dog 0.9 1 2 30 40\ncat 0.5 5 5 9 9\n",
    "scored/a.txt": "0 0.5 0.5 0.2 0.2 0.9\n1 0.3 0.3 0.1 0.1 0.2\n",
    "comp4/comp4_det_test_dog.txt": "a 0.9 1 2 30 40\n",
    "lines.txt": "a.jpg 1,2,30,40,0 5,5,9,9,1\nb.jpg\n",
    "classes.txt": "dog\ncat\n",
    "gt.json": json.dumps(LABELS),
    "dt.json": json.dumps([{"image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 40], "score": 0.9}] * 2),
    "m.cfg": toy_cfg(),
    "cvat.xml": """<annotations><meta><task><size>2</size><labels><label><name>dog</name></label></labels></task></meta>
        <image name="a.jpg" width="100" height="80"><box label="dog" xtl="1" ytl="2" xbr="30" ybr="40" rotation="5"/>
        <polygon label="cat" points="1,2;3,4;5,9"><attribute name="difficult">true</attribute></polygon></image>
        <track label="dog"><ellipse frame="1" cx="9" cy="9" rx="3" ry="4"/></track></annotations>""",
    "labelme/a.json": json.dumps(
        {
            "shapes": [
                {"label": "dog", "points": [[1, 2], [30, 40]], "shape_type": kind} for kind in ("polygon", "circle")
            ],
            "imagePath": "../a.jpg",
            "imageWidth": 100,
            "imageHeight": 80,
        }
    ),
    "tasks.json": json.dumps([{"data": {"image": "/data/upload/1/a.jpg"}, "annotations": [{"result": RESULTS}]}]),
    "tf.csv": "filename;width;height;class;xmin;ymin;xmax;ymax\na.jpg;100;80;dog;1,5;2;30;40\n",
    "oi.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,0,0.1,0.5,0.2,0.6,0\n",
    "set/data.yaml": "path: .\ntrain: [images/train]\nval: val.txt\nnames:\n  0: dog\n  1: cat\n",
    "set/val.txt": "./images/val/a.jpg\n",
    "set/images/train/b.jpg": "",
    "set/labels/train/b.txt": "",
    "set/labels/val/a.txt": "0 0.1 0.1 0.5 0.1 0.3 0.6\n",
}


def score(*paths):
    return lambda: json.dumps(evaluate(*paths).as_dict(with_proposals=True), allow_nan=False)


READERS = {
    "cfg": (["m.cfg"], lambda: list(load_network("m.weights").weights)),
    "weights": (["m.weights"], lambda: list(load_network("m.weights").weights)),
    "txt": (["txt/a.txt", "found/a.txt"], score("txt", "found")),
    "yolo": (["yolo/a.txt", "scored/a.txt", "classes.txt"], score("yolo", "scored")),
    "lines": (["lines.txt", "comp4/comp4_det_test_dog.txt"], score("lines.txt", "comp4")),
    "xml": (["xml/a.xml"], score("xml", "found")),
    "json": (["gt.json", "dt.json"], score("gt.json", "dt.json")),
    "cvat": (["cvat.xml"], score("cvat.xml", "found")),
    "labelme": (["labelme/a.json"], score("labelme", "found")),
    "label-studio": (["tasks.json"], score("tasks.json", "found")),
    "tensorflow": (["tf.csv"], score("tf.csv", "found")),
    "open-images": (["oi.csv"], score("oi.csv", "scored")),
    "yaml": (["set/data.yaml", "set/val.txt", "set/labels/val/a.txt"], score("set/data.yaml", "scored")),
}


def mutated(data, chance):
    for _ in range(chance.randint(1, 3)):
        spans = [match.span() for match in re.finditer(rb'"\w+"|[\w.]+', data[:3000])] or [(0, 0)]
        start = chance.randrange(min(len(data), chance.choice([24, 3000])) + 1)
        start, stop = chance.choice(
            [chance.choice(spans)] * 4 + [(start, start + 1), (start, start + 40), (start, len(data))]
        )
        data = (
            data[:start]
            + chance.choice([*TOKENS, data[slice(*chance.choice(spans))], data[start:stop] * 2])
            + data[stop:]
        )
    return data


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("reader", READERS)
def test_mutated_files(reader, toy):
    files = {name: text.encode() for name, text in FILES.items()} | {"m.weights": toy.read_bytes()}
    write_files(Path(), files)
    names, read = READERS[reader]
    assert read()
    started = time.monotonic()
    for seed in count():
        if seed >= 300 and time.monotonic() - started > SECONDS:
            break
        chance = random.Random(seed)
        name = chance.choice(names)
        Path(name).write_bytes(data := mutated(files[name], chance))
        try:
            with suppress(Yolo3Error):
                read()
        except Exception as error:
            raise AssertionError(f"seed {seed}, {name}: {data[:600]!r}") from error
        Path(name).write_bytes(files[name])
    print(f"{reader}: {seed} inputs")


def test_a_listed_name_that_is_too_long_for_a_file():
    write_files(Path(), {"list.txt": f"a.jpg\n{'b' * 5000}.jpg\n", "found/a.txt": FILES["found/a.txt"]})
    with pytest.raises(Yolo3Error, match=r"list\.txt"):
        evaluate("list.txt", "found")


def png_header(width, height):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)) + chunk(b"IDAT")
    )


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
TOO_MUCH = {
    "xml nesting": (
        "xml/a.xml",
        "<annotation>" + "<a>" * 100_000,
        "evaluate --ground-truth xml --detections found",
        "depth",
    ),
    "entities": (
        "xml/a.xml",
        f'<!DOCTYPE a [<!ENTITY e0 "a">{LAUGHS}]>' + voc_xml(("&e12;", 1, 1, 2, 2)),
        "labels check xml",
        "a.xml",
    ),
    "json nesting": ("gt.json", '{"info":' + "[" * 1_000_000, "labels check gt.json", "nested too deeply"),
    "label size": ("txt/a.txt", 1 << 30, "labels check txt", "the limit"),
    "layers": ("m.cfg", toy_cfg() + "[dropout]\n" * 3000, "convert m.cfg m.weights m.h5", "limit is 2,000"),
    "parameters": (
        "m.cfg",
        toy_cfg().replace("filters=32", "filters=90000"),
        "convert m.cfg m.weights m.h5",
        "limit is 500,000,000",
    ),
    "input size": ("m.cfg", toy_cfg(size=640_000), "convert m.cfg m.weights m.h5", "to 8192"),
    "pixels": ("a.png", png_header(20_000, 20_000), "anchors show a.png", "limit is 250,000,000"),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize("case", TOO_MUCH)
def test_past_a_limit_the_refusal_is_quick_and_small(case):
    name, content, command, message = TOO_MUCH[case]
    write_files(Path(), FILES | {name: b"" if isinstance(content, int) else content})
    if isinstance(content, int):
        os.truncate(name, content)
    capped = f'ulimit -d 600000; ulimit -t 20; exec "$0" -m yolo3 {command}'
    done = subprocess.run(["sh", "-c", capped, sys.executable], capture_output=True, text=True)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and message in done.stderr, done.stderr
