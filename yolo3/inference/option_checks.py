"""Whether the classes and thresholds that a detector is given fit its model."""

import logging
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from pathlib import Path

from yolo3.errors import Yolo3Error, listed
from yolo3.io.runs import Setup
from yolo3.io.thresholds_file import Thresholds
from yolo3.models.network import Network
from yolo3.structures.class_names import pair_classes

log = logging.getLogger(__name__)


def refuse_a_class_as_a_file(classes: object) -> None:
    if isinstance(classes, str | Path) and not Path(classes).suffix and not Path(classes).exists():
        raise Yolo3Error(f"{classes}: no such file; `classes` names a model's classes, and `only` keeps some of them")


def chosen_classes(only: str | Collection[str], class_names: Sequence[str]) -> list[str]:
    """In the model's spelling and order."""
    chosen = set()
    for given in [only] if isinstance(only, str) else map(str, only):
        is_one_name = pair_classes([given], class_names)[0] >= 0
        for name in [given] if is_one_name else filter(None, map(str.strip, given.split(","))):
            if (position := pair_classes([name], class_names)[0]) < 0:
                near = get_close_matches(name, class_names) or [each for each in class_names if name in each.split()]
                hint = f"did you mean {listed(map(repr, near))}?" if near else f"it has {listed(class_names, 20)}"
                raise Yolo3Error(f"`only` names {name!r}, which the model does not have; {hint}")
            chosen.add(position)
    if not chosen:
        raise Yolo3Error("`only` names no class; leave it out to keep all")
    return [class_names[position] for position in sorted(chosen)]


def require_weights_of(thresholds: Thresholds | None, network: Network) -> None:
    if thresholds and thresholds.is_for_other_weights(network.weights_id(), network.fingerprint()):
        raise Yolo3Error(
            f"the thresholds were picked for other weights than those of {network.name}; pick them again,"
            ' or set their weights_id to "" to use them anyway'
        )


def warn_of_differences(thresholds: Thresholds, running: Setup, network: Network) -> None:
    if not thresholds.detector:
        return
    for field in Setup.__struct_fields__:
        before, now = getattr(thresholds.detector, field), getattr(running, field)
        if before != now and not (field == "model" and thresholds.weights_id == network.weights_id() != ""):
            log.warning("The thresholds were picked with %s %s, not %s, so the counts may differ.", field, before, now)
