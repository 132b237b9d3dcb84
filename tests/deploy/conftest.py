import pytest


@pytest.fixture(autouse=True)
def _runtimes(monkeypatch):
    """TensorFlow exports in this process, which saves its start each time. The manual's clients use the other way."""
    from yolo3.deploy.tensorflow_process import write_in_this_process

    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr("yolo3.deploy.writing.write_with_tensorflow", write_in_this_process)
    for module in ("onnxruntime", "ai_edge_litert"):
        pytest.importorskip(module)
