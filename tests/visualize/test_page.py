import csv
from pathlib import Path

import pytest
from PIL import Image
from support import random_scene, table

from yolo3 import evaluate, write_report
from yolo3.evaluation.diagnostics.error_kinds import Kind, analyse_errors

pytestmark = pytest.mark.slow

NAMES = ("</script><script>alert(1)</script>", "=cmd()", "红绿灯 $x_{$")


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    truth, found = random_scene(0, classes=NAMES)
    for name in truth.images:
        Image.new("RGB", (96, 96), "grey").save(folder / f"{name}.jpg")
    return truth, found, write_report(evaluate(truth, found, images=folder), folder / "report")


def tiles(page):
    return [page.inner_text(f"#{name}") for name in ("tp", "fp", "fn", "precision", "recall", "f1")]


def assert_shows(page, counts):
    shown = [float(text.rstrip("%")) for text in tiles(page)]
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
    counts = analyse_errors(evaluate(truth, found)).counts()
    for kind in (Kind.MISSED, Kind.LOCALISATION):
        page.select_option("#gallery-kind", label=kind.label)
        assert page.locator("#gallery .box:not(.aside)").count() == counts[kind] > 0
    page.select_option("#gallery-class", label=NAMES[2])
    assert all(text.startswith(NAMES[2]) for text in page.locator(".box:not(.aside)").all_text_contents())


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
    assert [Image.open(path).format for path in (report.parent / "plots").iterdir()] == ["PNG"] * 6


def test_plots_have_chinese_glyphs():
    from yolo3.visualize.canvas import framed, png

    @png
    def titled(text):
        figure, axes = framed(2, 2)
        axes.set_title(text)
        return figure

    assert titled("猫") != titled("狗")
