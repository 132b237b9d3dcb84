"""The Gradio app."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from PIL import Image

from yolo3.apps.live import LOWEST_SCORE, LabelledSet, curve_with_point, propose, select
from yolo3.datasets.formats import txt
from yolo3.errors import Yolo3Error, counted
from yolo3.inference.detector import YOLO
from yolo3.inference.proposing import Proposals
from yolo3.io.images import Pixels, load_pixels
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import to_voc_pixels
from yolo3.visualize.drawing import draw_detections

_MAX_UPLOAD = "30mb"
_MAX_TABLE_ROWS = 300
_KEEP_FILES_SECONDS = 3600
_PRIVATE = {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1", "GRADIO_ALLOWED_PATHS": ""}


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

        app = _build(gr, yolo, labelled, Path(folder))
        _, address, _ = app.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            max_file_size=_MAX_UPLOAD,
            theme=gr.themes.Base(primary_hue="sky", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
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


def _build(gr: Any, yolo: YOLO, labelled: LabelledSet | None, folder: Path) -> Any:
    def run_network(upload: Image.Image | None) -> tuple[Pixels, Proposals] | None:
        if upload is None:
            return None
        pixels = load_pixels(upload)
        return pixels, propose(yolo, pixels)

    def show(seen: tuple[Pixels, Proposals] | None, score: float, iou: float) -> tuple[Any, ...]:
        if seen is None:
            return None, gr.Dataframe([], label="Detections"), gr.DownloadButton(value=None, interactive=False)
        found = select(yolo, seen[1], score, iou)
        download = Path(mkdtemp(dir=folder), "detections.txt")
        download.write_text(dict(txt.write(BoxTable.from_detections({"": found})))[".txt"], "utf-8")
        columns = zip(
            found.names, found.scores.round(3).tolist(), to_voc_pixels(found.boxes).round(1).tolist(), strict=True
        )
        rows = [[name, value, *box] for name, value, box in columns][:_MAX_TABLE_ROWS]
        title = (
            counted(len(found), "detection") if rows else f"Nothing passes; the best score is {seen[1].best_score:g}"
        )
        return (
            draw_detections(seen[0], found),
            gr.Dataframe(rows, label=title),
            gr.DownloadButton(value=download, interactive=True),
        )

    def score_set(score: float, iou: float) -> tuple[Image.Image, str]:
        assert labelled
        curve, title = labelled.scored(iou)
        at = curve.counts_at(score)
        figures = (
            f"Precision {at.precision:.1%}, recall {at.recall:.1%}, F1 {at.f1:.1%}\n"
            f"{at.tp:,} TP, {at.fp:,} FP, {at.fn:,} FN"
        )
        return Image.open(BytesIO(curve_with_point(curve, at, title))), figures

    cleaning = (_KEEP_FILES_SECONDS, _KEEP_FILES_SECONDS)
    with gr.Blocks(title="yolo3", analytics_enabled=False, delete_cache=cleaning) as app:
        gr.Markdown("# yolo3")
        seen = gr.State(time_to_live=_KEEP_FILES_SECONDS)
        with gr.Row():
            with gr.Column(scale=2):
                upload = gr.Image(
                    label="Image", type="pil", image_mode=None, sources=["upload", "clipboard"], height=260, buttons=[]
                )
                score = gr.Slider(LOWEST_SCORE, 1, max(yolo.score, LOWEST_SCORE), step=0.005, label="Confidence")
                iou = gr.Slider(0, 1, yolo.iou, step=0.01, label="NMS IoU")
                gr.Textbox(str(yolo), label="Model", interactive=False, lines=2)
                if labelled:
                    figures = gr.Textbox(
                        label=f"On {counted(len(labelled.truth.images), 'labelled image')}", lines=2, elem_id="figures"
                    )
                    plot = gr.Image(show_label=False, format="png", interactive=False, buttons=[], elem_id="curve")
            with gr.Column(scale=3):
                image = gr.Image(
                    label="Boxes", format="jpeg", interactive=False, buttons=["download", "fullscreen"], elem_id="boxes"
                )
                headers = txt.DETECTION_LAYOUT.split()
                table = gr.Dataframe(
                    headers=headers, datatype=["str", *["number"] * 5], label="Detections", elem_id="table"
                )
                download = gr.DownloadButton("Download the detections", interactive=False)

        live = {"trigger_mode": "always_last", "show_progress": "hidden", "api_visibility": "private"}
        view = {"fn": show, "inputs": [seen, score, iou], "outputs": [image, table, download], **live}
        upload.change(run_network, upload, seen, api_visibility="private").then(**view)
        gr.on([score.change, iou.change], **view)
        if labelled:
            gr.on([app.load, score.change, iou.change], score_set, [score, iou], [plot, figures], **live)
    return app
