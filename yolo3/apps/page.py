"""The app's page: its controls, and what each one does."""

from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image

from yolo3.apps.live import LOWEST_SCORE, LabelledSet, Upload, curve_with_point
from yolo3.datasets.formats import txt
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.inference.detector import YOLO
from yolo3.structures.boxes import to_voc_pixels
from yolo3.structures.class_names import txt_name

_MAX_TABLE_ROWS = 1000
_KEEP_FILES_SECONDS = 3600
_EXPIRED = "The app no longer has this image. Upload it again."

CSS = "#upload button.center { min-height: 0; }"
# Gradio's own image upload can paste, but it re-encodes the file and refuses HEIC.
HEAD = """<script>
addEventListener("paste", async ({ clipboardData: { files } }) => {
  if (!files.length) return;
  const pasted = new DataTransfer();
  pasted.items.add(files[0]);
  document.querySelector("#upload [aria-label=Clear]")?.click();
  await new Promise((done) => setTimeout(done, 200));
  const input = document.querySelector("#upload input[type=file]");
  input.files = pasted.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
});
</script>"""
_SAVE = """(file) => {
  if (!file?.name) return;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([file.text], { type: "text/plain" }));
  link.download = file.name;
  link.click();
}"""


def build_page(gr: Any, yolo: YOLO, labelled: LabelledSet | None) -> Any:
    cleaning = (_KEEP_FILES_SECONDS, _KEEP_FILES_SECONDS)
    with gr.Blocks(title="yolo3", analytics_enabled=False, delete_cache=cleaning) as app:
        # The browser keeps `name`, so it is still known when the server has dropped `seen`.
        seen, name, file = gr.State(), gr.Textbox(visible="hidden"), gr.JSON(visible="hidden")
        with gr.Row():
            with gr.Column(scale=3):
                upload = gr.File(label="Image: drop, paste or choose one", height=110, elem_id="upload")
                problem = gr.Textbox(label="Problem", visible=False, interactive=False, elem_id="problem")
                image = gr.Image(
                    label="Boxes",
                    format="jpeg",
                    interactive=False,
                    buttons=["download", "fullscreen"],
                    height="48vh",
                    elem_id="boxes",
                )
                with gr.Row():
                    score = _slider(gr, "Confidence", yolo.score, LOWEST_SCORE, step=0.005)
                    iou = _slider(gr, "NMS IoU", yolo.iou, 0, step=0.01)
            with gr.Column(scale=2):
                if labelled:
                    title = f"On {counted(len(labelled.truth.images), 'labelled image')}"
                    figures = gr.Textbox(label=title, lines=2, elem_id="figures")
                    plot = gr.Image(show_label=False, format="png", interactive=False, buttons=[], elem_id="curve")
                headers, types = txt.DETECTION_LAYOUT.split(), ["str", *["number"] * 5]
                table = gr.Dataframe(headers=headers, datatype=types, label="Detections", elem_id="table")
                download = gr.Button("Download the detections", interactive=False)
                gr.Textbox(str(yolo), label="Model", interactive=False, lines=2)

        private = {"show_progress": "hidden", "api_visibility": "private"}
        live = {"trigger_mode": "always_last", **private}
        inputs = [seen, name, score, iou]
        view = {"fn": partial(_show, gr), "inputs": inputs, "outputs": [problem, image, table, download], **live}
        upload.change(partial(_read, yolo), upload, [seen, name], **live).then(**view)
        gr.on([score.change, iou.change], **view)
        # The file is made at the click, so that it never lags behind a slider.
        download.click(partial(_detections_file, gr), inputs, file, **private).success(None, file, js=_SAVE, **private)
        if labelled:
            gr.on(
                [app.load, score.change, iou.change], partial(_score, labelled), [score, iou], [plot, figures], **live
            )
    return app


def _slider(gr: Any, label: str, value: float, lowest: float, step: float) -> Any:
    slider = gr.Slider(0, 1, value, step=step, label=label)
    # Its box sends every keystroke, and Gradio's own check would show an error for a number that is half typed.
    slider.preprocess = lambda typed: min(max(typed or 0, lowest), 1)
    return slider


def _read(yolo: YOLO, path: str | None) -> tuple[Upload | str | None, str]:
    """The image, or why there is none."""
    if path is None:
        return None, ""
    try:
        return Upload(yolo, Path(path)), Path(path).stem
    except Yolo3Error as error:
        return str(error), ""


def _show(gr: Any, seen: Upload | str | None, name: str, score: float, iou: float) -> tuple[Any, ...]:
    if not isinstance(seen, Upload):
        problem = seen or (_EXPIRED if name else "")
        nothing = None, gr.Dataframe([], label="Detections"), gr.Button(interactive=False)
        return gr.Textbox(problem, visible=bool(problem)), *nothing
    found = seen.detections(score, iou)
    columns = zip(
        found.names, found.scores.round(3).tolist(), to_voc_pixels(found.boxes).round(1).tolist(), strict=True
    )
    rows = [[class_name, value, *box] for class_name, value, box in columns][:_MAX_TABLE_ROWS]
    title = (
        counted(len(found), "detection") if rows else f"Nothing passes; the best score is {seen.proposals.best_score:g}"
    )
    if len(rows) < len(found):
        title = f"The best {len(rows):,} of {title}; the download has all"
    return gr.Textbox(visible=False), seen.drawn(found), gr.Dataframe(rows, label=title), gr.Button(interactive=True)


def _detections_file(gr: Any, seen: Upload | str | None, name: str, score: float, iou: float) -> dict[str, str]:
    if not isinstance(seen, Upload):
        raise gr.Error(_EXPIRED, print_exception=False)
    found = seen.detections(score, iou)
    return {"name": f"{name}.txt", "text": txt.detections_text(found, list(map(txt_name, found.class_names)))}


def _score(labelled: LabelledSet, score: float, iou: float) -> tuple[Image.Image, str]:
    curve, title, left_out = labelled.scored(iou)
    at = curve.counts_at(score)
    precision = f"{at.precision:.1%}" if at.tp + at.fp else "undefined"
    lines = [
        f"Precision {precision}, recall {at.recall:.1%}, F1 {at.f1:.1%}",
        f"{at.tp:,} TP, {at.fp:,} FP, {at.fn:,} FN",
    ]
    if left_out:
        lines.append(f"Not counted, because no label has the class: {listed(left_out)}")
    return Image.open(BytesIO(curve_with_point(curve, at, title))), "\n".join(lines)
