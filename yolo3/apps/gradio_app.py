"""Serves the Gradio app."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from yolo3.apps.live import LabelledSet
from yolo3.apps.page import CSS, HEAD, build_page
from yolo3.errors import Yolo3Error
from yolo3.inference.detector import YOLO

_HOST, _MAX_UPLOAD = "127.0.0.1", "30mb"
_PRIVATE = {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1", "GRADIO_ALLOWED_PATHS": ""}


def require_free(port: int) -> None:
    if not 1 <= port <= 65535:
        raise Yolo3Error(f"`port` is {port}, but must be from 1 to 65535")
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise Yolo3Error(
            f"port {port} cannot be used: {reason}; give another `port`, or none for a free one"
        ) from error


@contextmanager
def serving(yolo: YOLO, labelled: LabelledSet | None = None, port: int | None = None) -> Iterator[str]:
    """Runs the app on 127.0.0.1 for the length of the block, and gives its address."""
    with TemporaryDirectory(prefix="yolo3-app-") as folder:
        # Gradio serves whatever lies in its temporary folder, so it gets one of its own.
        os.environ.update(_PRIVATE, GRADIO_TEMP_DIR=folder)
        try:
            import gradio as gr
        except ImportError as error:
            raise Yolo3Error("the app needs Gradio; in the project's folder, run: pip install '.[app]'") from error

        app = build_page(gr, yolo, labelled)
        _, address, _ = app.launch(
            server_name=_HOST,
            server_port=port,
            share=False,
            max_file_size=_MAX_UPLOAD,
            theme=gr.themes.Base(primary_hue="sky", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            css=CSS,
            head=HEAD,
            footer_links=[],
            ssr_mode=False,
            mcp_server=False,
            enable_monitoring=False,
            prevent_thread_lock=True,
            quiet=True,
        )
        try:
            yield address
        finally:
            app.close(verbose=False)
