"""The library inside someone else's program: their workers, and their settings."""

import subprocess
import sys

import pytest
from support import SAMPLES, SCRIPTS


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="fork is Linux's default")
@pytest.mark.parametrize(
    ("method", "model", "engine"),
    [
        ("spawn", "toy", "openvino"),
        ("forkserver", "starter", "openvino"),
        ("fork", "starter", "openvino"),
        ("fork", "toy", "keras"),
    ],
)
def test_workers_run_or_are_told_the_remedy(toy, method, model, engine):
    script = SCRIPTS / "detect_in_workers.py"
    command = [sys.executable, script, method, toy if model == "toy" else model, engine, SAMPLES / "camera.jpg"]
    lines = subprocess.check_output(command, text=True, timeout=120).splitlines()
    assert len(lines) == (3 if method == "fork" else 1)
    assert all('get_context("spawn")' in line if engine == "keras" else line == "True" for line in lines), lines


def test_the_hosts_settings_are_left_alone(toy):
    assert subprocess.check_output([sys.executable, SCRIPTS / "host_settings.py", toy], text=True) == "unchanged\n"
