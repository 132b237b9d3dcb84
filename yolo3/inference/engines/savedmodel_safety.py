"""A SavedModel is a program that may read and write files. It is run only if it does nothing of the kind."""

import re
from pathlib import Path

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from yolo3.errors import Yolo3Error, listed

_HARMLESS_STATE = {"Assert", "If", "StatefulPartitionedCall", "While"}
_REACHES_OUTSIDE = re.compile("File|Func|Dataset|Debug|Immutable|Reader|Rpc|Xla")  # not all are marked as having state
_SAVERS = re.compile(r"__inference__traced_(save|restore)_\d+")  # in every SavedModel, but only run when it is saved


def require_only_arithmetic(path: Path) -> None:
    try:
        (saved,) = SavedModel.FromString(path.read_bytes()).meta_graphs
    except (DecodeError, ValueError) as error:
        raise Yolo3Error(f"{path}: is not a SavedModel, or is cut short") from error
    functions = [each for each in saved.graph_def.library.function if not _SAVERS.fullmatch(each.signature.name)]
    operations = {node.op for function in functions for node in function.node_def}
    if unsafe := sorted(name for name in operations if not _is_arithmetic(name)):
        raise Yolo3Error(f"{path}: holds operations that yolo3 does not write and will not run: {listed(unsafe)}")
    # Without its objects, TensorFlow would run the top-level graph.
    parts = (each.SerializeToString() for each in (saved.object_graph_def, *functions))
    if not saved.HasField("object_graph_def") or any(b"__inference__traced_" in part for part in parts):
        raise Yolo3Error(f"{path}: is not laid out as yolo3 writes it, so it will not be run")


def _is_arithmetic(name: str) -> bool:
    try:
        has_state = tf.Graph().op_def_for_type(name).is_stateful
    except tf.errors.NotFoundError:
        return False
    return name in _HARMLESS_STATE or not (has_state or _REACHES_OUTSIDE.search(name))
