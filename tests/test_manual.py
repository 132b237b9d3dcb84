"""Runs the manual's examples, with no network and with CI unset, and watches for any attempt to leave the machine."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, SAMPLES, SCRIPTS, without_network

from yolo3.cli import COMMANDS, build_parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TOUR, RELEASED_TOUR = ROOT / "docs/tour.md", ROOT / "tests/released/0.1.0/tour.md"
BROKEN = pytest.mark.xfail(strict=True, reason="compare and thresholds fail once the training images are left out")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("tour", [TOUR, pytest.param(RELEASED_TOUR, marks=BROKEN)], ids=["current", "0.1.0"])
def test_the_tour_runs_and_nothing_phones_home(tour):
    """Python's own calls are caught by name. Native code shows in the kernel's count of packets that had no route."""
    shutil.copytree(SAMPLES, "test")
    Path("watcher").mkdir()
    shutil.copy(SCRIPTS / "watch_network.py", "watcher/sitecustomize.py")
    Path("example.py").write_text("\n".join(blocks(tour, "python")))
    script = "\n".join(["set -e", f'yolo3() {{ "{sys.executable}" -m yolo3 "$@"; }}', *blocks(tour, "sh")])
    for path in ("example.py", SCRIPTS / "serve_app.py"):
        script += f'\n"{sys.executable}" "{path}"'
    script += "\ncat /proc/net/snmp /proc/net/snmp6 > network.log || true"
    quiet = (
        "CI",
        "PYTEST_CURRENT_TEST",
        "ORT_DISABLE_TELEMETRY",
        "NNCF_CI",
        "GRADIO_ANALYTICS_ENABLED",
        "HF_HUB_DISABLE_TELEMETRY",
    )
    settings = {name: value for name, value in os.environ.items() if name not in quiet}
    paths = os.pathsep.join(map(str, [Path("watcher").absolute(), ROOT]))
    settings |= {"PYTHONPATH": paths, "HOME": str(Path("home").absolute())}
    done = subprocess.run(without_network("sh", "-c", script), env=settings, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stdout + done.stderr
    assert not Path("outside.log").exists(), Path("outside.log").read_text()
    names, values, *_ = Path("network.log").read_text().splitlines()
    assert dict(zip(names.split(), values.split(), strict=True))["OutNoRoutes"] == "0"


def test_the_tour_shows_every_command():
    script = "\n".join(blocks(TOUR, "sh"))
    assert set(re.findall(r"^yolo3 (\w+)", script, re.MULTILINE)) == set(COMMANDS) - {"app"}


def test_every_command_in_the_manual_parses():
    import shlex

    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("yolo3 ")]
    assert len(commands) > 20
    for command in commands:
        assert build_parser(command).parse_args(command).run


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
