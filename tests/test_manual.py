"""Runs the manual's examples, with no network and with CI unset, and watches for any attempt to leave the machine."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, SAMPLES, SCRIPTS, draw_squares, iou, without_network

import yolo3
from yolo3.cli import COMMANDS, build_parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TOUR, RELEASED_TOUR = ROOT / "docs/tour.md", ROOT / "tests/released/0.1.0/tour.md"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("tour", [TOUR, RELEASED_TOUR], ids=["current", "0.1.0"])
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


@pytest.mark.slow
def test_the_notebook_runs(monkeypatch):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    shutil.copytree(SAMPLES, "test")
    Path("docs").mkdir()
    monkeypatch.setenv("IPYTHONDIR", str(Path("ipython").absolute()))
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    nbclient.execute(notebook, cwd="docs")
    shown = [output.data for cell in notebook.cells for output in cell.get("outputs", ()) if "data" in output]
    assert any("held-out images" in each.get("text/html", "") for each in shown)
    assert any("image/png" in each for each in shown) and "person" in shown[-1]["text/plain"]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["keras.md", "python.md"])
def test_the_python_pages_run(toy, page):
    """With a small model and data set in the place of the real ones."""
    draw_squares(("red", "blue"))
    for path in Path("set").glob("*.xml"):
        path.write_text(path.read_text().replace("red", "dog"))
    yolo3.labels.split("set", ".", val=0.25, test=0.25)
    shutil.copy(SAMPLES / "camera.jpg", "street.jpg")
    code = "\n".join(block for block in blocks(ROOT / "docs" / page, "python") if "multiprocessing" not in block)
    code = re.sub(r"epochs=\d+", "epochs=2", code.replace('"yolov3-tiny"', repr(str(toy))))
    Path("page.py").write_text(code)
    assert isinstance(runpy.run_path("page.py")["found"], yolo3.Detections)


@pytest.mark.slow
def test_the_clients_run_without_yolo3(cli):
    for module in ("onnxruntime", "ai_edge_litert"):
        pytest.importorskip(module)
    page = ROOT / "docs/deploying.md"
    shutil.copy(SAMPLES / "chelsea.jpg", "street.jpg")
    for line in blocks(page, "sh")[0].splitlines():
        assert "as from detect" in cli(*line.split()[1:]).out
    expected = yolo3.YOLO("starter").detect("street.jpg")
    assert len(blocks(page, "python")) == 3
    for code in blocks(page, "python"):
        command = [sys.executable, "-c", f"import sys; sys.modules['yolo3'] = None\n{code}"]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})
        name, _, *box = re.sub(r"[][]", " ", done.stdout or done.stderr).splitlines()[0].split()
        assert name == expected.names[0] and iou(list(map(float, box)), expected.boxes[0]) > 0.8, done.stderr


@pytest.mark.slow
def test_the_api_reference_is_current_and_complete():
    text = runpy.run_path(ROOT / "scripts/write_api_reference.py")["page"]()
    assert text == (ROOT / "docs/api.md").read_text("utf-8"), "run scripts/write_api_reference.py"
    assert all(re.search(rf"^### {name}\b", text, re.MULTILINE) for name in yolo3.__all__ if name != "__version__")


def test_the_tour_shows_every_command():
    script = "\n".join(blocks(TOUR, "sh"))
    assert set(re.findall(r"^yolo3 (\w+)", script, re.MULTILINE)) == set(COMMANDS) - {
        "app",
        "prune",
    }  # they run for long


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
