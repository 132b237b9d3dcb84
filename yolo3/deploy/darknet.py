"""Writes a model as Darknet's three files."""

from pathlib import Path

from yolo3.io.output_folder import OutputFolder, holds_the_same
from yolo3.io.replacing import require_replaceable
from yolo3.models.darknet.cfg import format_cfg
from yolo3.models.darknet.weights import encode_weights
from yolo3.models.destination import OTHER_WEIGHTS, has_source
from yolo3.models.network import Network


def write_darknet(network: Network, path: Path, force: bool) -> list[Path]:
    weights = encode_weights(network)
    files = {
        path.name: weights,
        path.with_suffix(".cfg").name: format_cfg(network).encode(),
        path.with_suffix(".names").name: "".join(f"{name}\n" for name in network.class_names).encode(),
    }
    folder = OutputFolder(path.parent, f"export-{path.name}", force)
    folder.require_room(list(files), files)
    require_replaceable([path], force, lambda old: has_source(old) or holds_the_same(old, weights), OTHER_WEIGHTS)
    folder.write_together(files)
    return [path.with_name(name) for name in files]
