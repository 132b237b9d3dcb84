"""Which model files may be replaced: those whose weights are in the new file, or still in their source."""

import json
from contextlib import suppress
from pathlib import Path

from yolo3.errors import Yolo3Error
from yolo3.io.replacing import is_empty, require_replaceable
from yolo3.models.hashing import file_sha256, recall, remember
from yolo3.models.keras.keras_file import KERAS_SUFFIXES, is_ours, read_keras
from yolo3.models.loading import read_exported
from yolo3.models.network import Network
from yolo3.models.weights import StoredWeights

OTHER_WEIGHTS = "it holds other weights, which may be their only copy"


def require_model_replaceable(path: Path, network: Network, force: bool) -> None:
    """For a Keras file or an exported graph that `network` is about to be written to."""
    old = None
    with suppress(Yolo3Error, OSError):
        if path.is_file() and not force:
            is_keras = path.suffix.lower() in KERAS_SUFFIXES
            old = (read_keras(path) if is_ours(path) else None) if is_keras else read_exported(path)
    if old is None:
        require_replaceable([path], force, is_empty)
        return
    is_published = path.suffix.lower() not in KERAS_SUFFIXES and bool(old.official)
    require_replaceable(
        [path], force, lambda _: is_published or has_source(path) or _same_weights(old, network), OTHER_WEIGHTS
    )


def _same_weights(old: Network, new: Network) -> bool:
    try:
        return old.weights_id() == new.weights_id()
    except Yolo3Error:  # it is damaged
        return False


def note_source(path: Path, network: Network) -> None:
    """In the cache, because a model must not tell where its author keeps things.

    A Keras file of a trained model gets no note, since that is the copy that people mean to keep.
    """
    is_keepsake = network.trained_on and path.suffix.lower() in KERAS_SUFFIXES
    if isinstance(network.weights, StoredWeights) and not is_keepsake and not network.weights.path.samefile(path):
        source = network.weights.path.resolve()
        remember(_key(path), json.dumps([str(source), file_sha256(source)]).encode())


def has_source(path: Path) -> bool:
    """Whether this very file was made from another that is still there, unchanged."""
    with suppress(OSError):
        if note := recall(_key(path)):
            source, sha256 = json.loads(note)
            return file_sha256(Path(source)) == sha256
    return False


def _key(path: Path) -> str:
    return ascii(("source of", path.resolve(), file_sha256(path)))
