"""Ray probes outside addresses by itself, so it only ever runs here in a namespace that has nothing but loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import SCRIPTS, results_in, without_network, write_noise_images

pytestmark = pytest.mark.slow


def run_isolated(*command):
    done = subprocess.run(
        without_network(sys.executable, *command),
        env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def command(cli, toy):
    pytest.importorskip("ray")
    write_noise_images(Path("photos"), 400)
    command = ["detect", "--images", "photos", "--model", toy]
    cli(*command, "--output", "single")
    return command


def test_two_nodes_and_a_killed_worker_give_what_one_process_gives(command):
    status, said = run_isolated(SCRIPTS / "two_nodes.py", *command)
    assert status == 0 and "on 2 Ray workers" in said and "A worker died" in said, said
    assert results_in("result") == results_in("single")


def test_a_local_cluster(command):
    status, said = run_isolated("-m", "yolo3", *command, "--cluster", "local")
    assert status == 0, said
    assert results_in("result") == results_in("single")
