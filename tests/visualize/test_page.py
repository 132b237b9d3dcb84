import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import random_scene, table

from yolo3 import evaluate, write_report
from yolo3.io.thresholds_file import Thresholds
from yolo3.visualize.canvas import shortened

pytestmark = pytest.mark.slow

NAMES = ("</script><script>alert(1)</script>", "=cmd()", "红绿灯 $x_{$")
LONG_NAMES = [f"a_very_long_prefix_that_all_classes_share_{number}" for number in range(80)]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    truth, found = random_scene(0, classes=NAMES)
    for name in truth.images:
        Image.new("RGB", (96, 96), "grey").save(folder / f"{name}.jpg")
    return truth, found, write_report(evaluate(truth, found, images=folder), folder / "report")


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crowd")
    truth, found = random_scene(1, images=300, classes=LONG_NAMES)
    for name in truth.images:
        Image.new("RGB", (96, 96), "grey").save(folder / f"{name}.jpg")
    result = evaluate(truth, found, images=folder)
    return result, write_report(result, folder / "report", no_plot=True)


def is_uncovered(element):
    return element.evaluate("""element => {
        const { x, y, width, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


def tiles(page):
    return [page.inner_text(f"#{name}") for name in ("tp", "fp", "fn", "precision", "recall", "f1")]


def assert_shows(page, counts):
    shown = [float(text.rstrip("%").replace("–", "0")) for text in tiles(page)]
    assert shown[:3] == [counts.tp, counts.fp, counts.fn]
    assert shown[3:] == pytest.approx([100 * counts.precision, 100 * counts.recall, 100 * counts.f1], abs=0.05001)


def test_the_slider_shows_the_librarys_figures(page, scene):
    truth, found, report = scene
    page.goto(report.as_uri())
    assert_shows(page, evaluate(truth, found).counts)
    for score in (0, 0.15, 0.35, 0.351, 0.7, 1):
        page.fill("#threshold", str(score))
        result = evaluate(truth, found, score=score)
        page.select_option("#class", "")
        assert_shows(page, result.counts)
        page.select_option("#class", label=NAMES[1])
        assert_shows(page, result.classes[NAMES[1]].counts)


def test_names_stay_text_and_the_table_sorts(page, scene):
    truth, found, report = scene
    page.goto(report.as_uri())
    classes = evaluate(truth, found).classes
    assert page.locator("#classes tbody th").all_inner_texts() == sorted(classes, key=lambda name: -classes[name].ap)
    page.click("#classes thead >> text=Objects")
    objects = page.locator("#classes tbody td:nth-child(5)").all_inner_texts()
    assert list(map(int, objects)) == sorted((each.objects for each in classes.values()), reverse=True)


def test_the_gallery_filters(page, scene):
    truth, found, report = scene
    page.goto(report.as_uri())
    errors, wanted = evaluate(truth, found).errors, page.locator("#gallery .box:not(.aside, .label)")
    for kind in ("missed", "localisation"):
        page.select_option("#gallery-kind", label=kind)
        assert wanted.count() == errors[kind].at_threshold > 0
    assert page.locator("#gallery .label:not(.aside)").count() == wanted.count()
    page.select_option("#class", label=NAMES[2])
    assert all(text.startswith(NAMES[2]) for text in wanted.all_text_contents()) and wanted.count()
    assert page.locator("#pr-chart .lines path").count() == 1
    page.select_option("#gallery-kind", label="similar class")
    assert page.inner_text("#gallery-count") == "There is no such error."


def test_back_brings_the_figures_back_with_the_controls(page, scene):
    truth, found, report = scene
    page.goto(report.as_uri())
    page.fill("#threshold", "0.7")
    page.select_option("#class", label=NAMES[1])
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#threshold"), page.input_value("#class")) == ("0.7", "1")
    assert_shows(page, evaluate(truth, found, score=0.7).classes[NAMES[1]].counts)


def test_the_order_follows_the_slider_and_the_total_stays_last(page, crowd):
    page.goto(crowd[1].as_uri())
    page.click("#classes thead >> text=Recall")
    page.fill("#threshold", "0.8")
    recalls = list(map(float, page.locator("#classes tbody td:nth-last-child(2)").all_inner_texts()))
    assert recalls == sorted(recalls, reverse=True) and len(set(recalls)) > 3
    total = page.locator("#classes tfoot td").all_inner_texts()
    assert total[0] == f"{100 * crowd[0].map:.1f}" and total[-6:-3] == tiles(page)[:3]
    page.fill("#threshold", "1")
    assert tiles(page)[3] == "–"


def test_a_class_shows_its_own_threshold(page, scene):
    truth, found, _ = scene
    picked = Thresholds(default=0.3, classes={NAMES[1]: 0.62})
    page.goto(write_report(evaluate(truth, found, thresholds=picked), "out").absolute().as_uri())
    assert "0.62" in page.inner_text("#classes") and "not found" in page.inner_text("#no-gallery")
    page.select_option("#class", label=NAMES[1])
    assert page.input_value("#threshold") == page.inner_text("#threshold-value") == "0.62"


def test_eighty_classes_show_every_count_and_every_kind_of_error(page, crowd):
    result, report = crowd
    page.goto(report.as_uri())
    rows = page.eval_on_selector_all("#confusion tbody tr", "rows => rows.map(r => [...r.cells].map(c => c.innerText))")
    assert [row[0] for row in rows] == result.confusion.classes
    assert [[int(cell or 0) for cell in row[1:]] for row in rows] == result.confusion.matrix.tolist()
    between = result.confusion.matrix[:-1, :-1] * (1 - np.eye(80, dtype=int))
    assert page.inner_text("#pairs li").endswith(f": {between.max()}")
    gallery = page.evaluate("data.gallery")
    drawn = {(box["class"], box["kind"]) for image in gallery["images"] for box in image["boxes"]}
    assert {(class_id, kind) for class_id, kind, _ in gallery["totals"]} <= drawn
    total, shown = result.counts.fp + result.counts.fn, page.locator("#gallery :is(.false, .missed)").count()
    assert f"{shown} of {total:,} errors. Not shown: {total - shown:,}" in page.inner_text("#gallery-count")


def test_the_keyboard_opens_and_closes_images_and_focus_is_never_hidden(page, crowd):
    page.goto(crowd[1].as_uri())
    page.locator("#classes tbody button").last.focus()
    for _ in range(45):
        page.keyboard.press("Shift+Tab")
        assert is_uncovered(page.locator(":focus"))
    assert is_uncovered(page.locator("#classes thead button").first)
    page.keyboard.press("Enter")
    assert is_uncovered(page.locator("#pr-chart"))
    for section in ("#gallery", "#suspects"):
        page.locator(f"{section} button").first.focus()
        page.keyboard.press("Enter")
        assert page.is_visible("dialog img")
        page.keyboard.press("Escape")
        assert not page.is_visible("dialog") and page.locator(f"{section} button:focus").count()


def test_a_phone_keeps_names_beside_numbers_and_enlarges_images(page, crowd):
    page.set_viewport_size({"width": 390, "height": 760})
    page.goto(crowd[1].as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    row = page.locator("#classes tbody tr").nth(40)
    row.locator("td").last.scroll_into_view_if_needed()
    assert is_uncovered(row.locator("th")) and is_uncovered(row.locator("td").last)
    assert row.locator("th").evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    small = page.locator("#gallery img").first
    small.evaluate("image => image.click()")
    assert page.locator("dialog img").bounding_box()["width"] > 2 * small.bounding_box()["width"]


def test_every_table_fits_on_paper(page, crowd):
    page.goto(crowd[1].as_uri())
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 718, "height": 1000})  # A4 within its margins
    assert page.evaluate("document.documentElement.scrollWidth") == 718


def test_long_names_stay_distinct_in_plots():
    names = [f"{'left ' * 9}{number}{' right' * 9}" for number in range(3)] + [*LONG_NAMES, "dog"]
    labels = shortened(names)
    assert len(set(labels)) == len(names) and max(map(len, labels)) <= 28 and labels[-1] == "dog"


def test_one_class_and_scores_in_percent(page):
    truth, found = (
        table([("x", "dog", [0, 0, 9, 9])]),
        table([("x", "dog", 80, [0, 0, 9, 9]), ("x", "dog", 40, [0, 0, 1, 1])]),
    )
    page.goto(write_report(evaluate(truth, found, protocol="coco"), Path("out")).absolute().as_uri())
    page.click("#best")
    assert tiles(page)[:3] == ["1", "0", "0"]


def test_the_csv_and_the_plots(scene):
    truth, found, report = scene
    with (report.parent / "classes.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["class"] for row in rows] == [NAMES[0], "'=cmd()", NAMES[2]]
    assert [float(row["ap"]) for row in rows] == [each.ap for each in evaluate(truth, found).classes.values()]
    assert [Image.open(path).format for path in (report.parent / "plots").iterdir()] == ["PNG"] * 7


def test_plots_have_chinese_glyphs():
    from yolo3.visualize.canvas import framed, png

    @png
    def titled(text):
        figure, axes = framed(2, 2)
        axes.set_title(text)
        return figure

    assert titled("猫") != titled("狗")
