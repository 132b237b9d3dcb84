import os
import shutil
from types import SimpleNamespace

import pytest
from support import toy_cfg, write_model

from yolo3.cli import main
from yolo3.models.keras.onednn import choose_kernels

os.environ["YOLO3_OFFLINE"] = "1"
choose_kernels()  # or the first `train` command would choose for all the tests


def pytest_ignore_collect(collection_path, config):
    """Merely importing the modules that are slow throughout would start TensorFlow."""
    is_quick_run = config.option.markexpr == "not slow" and collection_path.match("test_*.py")
    return (is_quick_run and "pytestmark = pytest.mark.slow" in collection_path.read_text("utf-8")) or None


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    os.environ["YOLO3_CACHE"] = str(folder)
    yield
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def _own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """Seeded weights, with their cfg beside them."""
    return write_model(tmp_path_factory.mktemp("toy"), toy_cfg())


@pytest.fixture(scope="session")
def pets(tmp_path_factory):
    """The same, with names for its classes."""
    weights = write_model(tmp_path_factory.mktemp("pets"), toy_cfg())
    weights.with_suffix(".names").write_text("cat\ndog\nemu")
    return weights


@pytest.fixture
def cli(capsys):
    def run(*arguments, status=0):
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err)

    return run
