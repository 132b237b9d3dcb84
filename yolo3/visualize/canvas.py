"""What every plot shares: the style, the colours, and the way to a PNG."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, wraps
from io import BytesIO
from os.path import commonprefix
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

from yolo3.visualize.drawing import FONT_FILE

# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE, VERMILION, GREEN, ORANGE, PINK, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
INK, GREY = "#1c2530", "#b4bcc6"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PINK, SKY)
_SIGNATURE = "yolo3"  # by which `io.replacing` knows our plots
_LONGEST_LABEL = 28


@cache
def _style() -> Any:
    font_manager.fontManager.addfont(FONT_FILE)
    return {
        "font.family": ["DejaVu Sans", font_manager.get_font(FONT_FILE).family_name],
        "font.size": 10,
        "text.parse_math": False,  # a class may be called $x$
        "text.usetex": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "axes.axisbelow": True,
        "grid.color": "#e6e9ed",
        "legend.frameon": False,
    }


def png[**P](draw: Callable[P, Figure]) -> Callable[P, bytes]:
    """Turns a function that makes a figure into one that gives its PNG, in our style."""

    @wraps(draw)
    def rendered(*args: P.args, **kwargs: P.kwargs) -> bytes:
        output = BytesIO()
        with matplotlib.rc_context(_style()), warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="Glyph .* missing")
            draw(*args, **kwargs).savefig(
                output, format="png", dpi=100, metadata={"Software": _SIGNATURE}, pil_kwargs={"compress_level": 3}
            )
        return output.getvalue()

    return rendered


def framed(
    width: float, height: float, left: float = 0.8, bottom: float = 0.65, columns: int = 1
) -> tuple[Figure, Any]:
    """A figure and its axes, with margins in inches. Measuring the labels instead would double the time."""
    figure = Figure((width, height))
    margins = {"left": left / width, "right": 1 - 0.35 / width, "bottom": bottom / height, "top": 1 - 0.5 / height}
    return figure, figure.subplots(1, columns, gridspec_kw=margins)


def unit_square(axes: Any, title: str, x: str, y: str) -> None:
    axes.set(title=title, xlabel=x, ylabel=y, xlim=(0, 1), ylim=(0, 1.02))
    axes.grid()


def shortened(names: Sequence[str]) -> list[str]:
    """Long names lose their middle. Where two would then be equal, the part that tells them apart is kept instead."""
    whole = ["".join(character if character.isprintable() else "?" for character in name) for name in names]
    half = _LONGEST_LABEL // 2
    labels = [name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}" for name in whole]
    for label in [label for label, count in Counter(labels).items() if count > 1]:
        alike = [position for position, each in enumerate(labels) if each == label]
        shared = commonprefix([whole[position] for position in alike])  # noqa: RUF071 (they are not paths)
        start = max(0, len(shared) - half // 2)
        for position in alike:
            labels[position] = f"…{whole[position][start : start + _LONGEST_LABEL - 2]}…"
    return labels


def label_inches(names: list[str], size: float = 10) -> float:
    """Roughly the room that the longest name needs."""
    widths = [sum(0.62 if character.isascii() else 1 for character in name) for name in shortened(names)]  # in em
    return 0.25 + size / 72 * max(widths)
