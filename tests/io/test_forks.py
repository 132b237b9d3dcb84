"""Each test forks in a process of its own, because pytest's has threads."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from yolo3.io.forks import process_count

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def run(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, capture_output=True, text=True)


def test_a_process_with_threads_does_not_fork():
    done = threading.Event()
    threading.Thread(target=done.wait).start()
    count = process_count()
    done.set()
    assert count == 1


FAILURES = """
import multiprocessing, os, numpy, pytest
from yolo3.io.forks import forked_map
os.sched_getaffinity = lambda _: {0, 1}
parent, meeting = os.getpid(), multiprocessing.get_context("fork").Barrier(2, timeout=60)
print("once")

def in_both(function):
    '''Each process waits in its first item until the other has taken one.'''
    met = []
    def call(item):
        if not met:
            met.append(meeting.wait())
        return function(item)
    return forked_map(call, range(6))

results = in_both(lambda n: (os.getpid(), numpy.arange(400_000) * n))
assert len({pid for pid, _ in results}) == 2
assert [(values[-1], values.flags.writeable) for _, values in results] == [(399_999 * n, True) for n in range(6)]
assert in_both(lambda n: n if os.getpid() == parent else os._exit(1)) == list(range(6))
for bad in range(3):
    with pytest.raises(ZeroDivisionError):
        forked_map(lambda n: 1 / (n - bad), range(3))
with pytest.raises(ChildProcessError):  # none is left
    os.wait()

def refuse():
    raise BlockingIOError
os.fork = refuse
assert forked_map(abs, [-1, -2]) == [1, 2]
"""


def test_results_errors_and_lost_forks():
    done = run(FAILURES)
    assert (done.stdout, done.stderr) == ("once\n", "")


FORKING_COMMAND = """
import os, sys
from yolo3.cli import main
from yolo3.datasets.formats import json_pieces
from yolo3.evaluation import scoring
os.sched_getaffinity = lambda _: {0, 1, 2}
json_pieces._PIECE_BYTES, json_pieces._PIECES_WORTH_A_SHARE, scoring._BYTES_WORTH_A_FORK = 300, 1, 0
forks = []
os.register_at_fork(after_in_parent=lambda: forks.append(1))
status = main(sys.argv[1:])
sys.exit(status if forks else "it did not fork")
"""


@pytest.mark.parametrize("last_score", [0.5, "high"])
def test_forks_do_not_change_a_comparison_or_its_errors(cli, last_score):
    objects = [{"image_id": n % 9, "category_id": n % 4, "bbox": [n, 0, 20, 20]} for n in range(60)]
    labels = {"images": [{"id": n} for n in range(9)], "categories": [{"id": n} for n in range(4)]}
    a = [each | {"bbox": [n + n % 7, 0, 20, 20], "score": n % 11 / 11} for n, each in enumerate(objects)]
    b = [each | {"image_id": str(each["image_id"])} for each in a[::-2]]
    b[-1]["score"] = last_score
    for name, content in {"gt": labels | {"annotations": objects}, "a": a, "b": b}.items():
        Path(f"{name}.json").write_text(json.dumps(content))
    arguments, status = ["compare", "a.json", "b.json", "--ground-truth", "gt.json", "-np"], int(last_score == "high")
    plain, forking = cli(*arguments, status=status), run(FORKING_COMMAND, *arguments)
    assert (forking.returncode, forking.stdout, forking.stderr) == (status, plain.out, plain.err)
