"""`.keras` and `.h5` files. Keras writes them; they are read as plain HDF5, so that nothing in one can run."""

import logging
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.io.files import atomic_path
from yolo3.models.keras.description import find_description
from yolo3.models.keras.keras_yolo3 import KERAS_EPSILON, network_of_kernels
from yolo3.models.keras.weights import LayerArrays, convolutions_among, in_cfg_order, layer_weights
from yolo3.models.metadata import MAX_METADATA_BYTES, METADATA_KEY, decode_metadata, encode_metadata
from yolo3.models.network import MAX_PARAMETERS, Network
from yolo3.models.pretrained import OFFICIAL, recognise_weights
from yolo3.models.weights import LayerWeights, StoredWeights

log = logging.getLogger(__name__)

KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")
_WEIGHTS_MEMBER, _CONFIG_MEMBER = "model.weights.h5", "config.json"
_MAX_UNPACKED = {
    METADATA_KEY: MAX_METADATA_BYTES,
    _CONFIG_MEMBER: MAX_METADATA_BYTES,
    _WEIGHTS_MEMBER: 16 * MAX_PARAMETERS,  # an optimiser's state may be there too
}
_EPSILON = re.compile(r'"BatchNormalization".*?"epsilon": (\d[.\d]*(?:e-\d+)?)')


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".keras", ".h5"):
        raise Yolo3Error(f"{path}: the model's name must end in .keras or .h5")


def save_keras(network: Network, path: Path, weights_only: bool = False) -> Any:
    """Write the model, with its metadata also as plain JSON, and return the Keras model."""
    check_suffix(path)
    is_archive = path.suffix.lower() == ".keras"
    if weights_only and is_archive:
        raise Yolo3Error(f"{path}: a weights-only file's name must end in .h5")

    import h5py

    from yolo3.models.keras.builder import build_model, save_model

    model = build_model(network)
    with atomic_path(path) as temporary:
        save_model(model, temporary)
        if is_archive:
            with zipfile.ZipFile(temporary, "a") as archive:
                archive.writestr(METADATA_KEY, encode_metadata(network))
        else:
            with h5py.File(temporary, "a") as file:
                file.attrs[METADATA_KEY] = encode_metadata(network)
                if weights_only:
                    del file.attrs["model_config"]
        try:  # Keras passes over some failed writes, and leaves a file without weights
            deque(_read_weights(temporary, network), maxlen=0)
        except Yolo3Error as error:
            raise Yolo3Error(f"{path}: could not be written whole; is the disk full?") from error
    return model


def read_keras(path: Path, described: Network | None = None) -> Network:
    """The network in the file. `described`, from a cfg, takes the place of the file's own layers and settings."""
    stored = _read_metadata(path) or _read_description(path)
    if not described:
        return _with_weights(stored or _without_metadata(path, None), path)
    if not stored:
        return _as_trained(_with_weights(_without_metadata(path, described), path))
    kept = {name: getattr(stored, name) for name in ("epsilon", "class_names", "official", "trained_on")}
    if not described.resize_is_known:
        kept |= {"resize": stored.resize, "resize_is_known": True}
    network = _as_trained(_with_weights(replace(described, **kept), path))
    if (network.heads, network.resize) != (stored.heads, stored.resize):
        log.warning("The cfg's anchors, masks or resize mode replace the ones that %s records.", path)
    return network


def _with_weights(network: Network, path: Path) -> Network:
    return replace(network, weights=StoredWeights(path.absolute(), partial(_read_weights, path.absolute(), network)))


def _as_trained(network: Network) -> Network:
    """Official weights keep the masks that they were trained with, whatever a cfg says."""
    official = OFFICIAL.get(network.official) or recognise_weights(network)
    return official.correct(network) if official else network


def _without_metadata(path: Path, described: Network | None) -> Network:
    if not _is_archive(path):
        with _open_hdf5(path) as file:
            if re.match(r"(b')?[12]\.", str(file.attrs.get("keras_version"))):
                shapes = [kernel.shape for kernel, *_ in convolutions_among(_stored_layers(file)).values()]
                stated = _EPSILON.search(str(file.attrs.get("model_config")))
                epsilon = float(stated[1]) if stated else KERAS_EPSILON
                return replace(described or network_of_kernels(shapes, path), epsilon=epsilon)
    if described is None:
        raise Yolo3Error(f"{path}: does not record its anchors and masks; give the cfg that it was made from as `cfg`")
    return described


def is_ours(path: Path) -> bool:
    """Whether yolo3 wrote this very file. One that Keras saved may hold more than the network."""
    return _read_metadata(path) is not None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        RuntimeError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise Yolo3Error(f"{path}: is not a Keras model, or is damaged or cut short ({error})") from error


def _is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _open_archive(path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(path)
    if any(member.file_size > _MAX_UNPACKED.get(member.filename, np.inf) for member in archive.infolist()):
        archive.close()
        raise Yolo3Error(f"{path}: unpacks to more than a model of {MAX_PARAMETERS:,} parameters needs")
    return archive


@contextmanager
def _open_hdf5(path: Path) -> Iterator[Any]:
    import h5py

    with _reading(path), ExitStack() as stack:
        source: Any = path
        if _is_archive(path):  # in a compressed member, every seek back reads it from the start
            folder = stack.enter_context(TemporaryDirectory())
            source = stack.enter_context(_open_archive(path)).extract(_WEIGHTS_MEMBER, folder)
        file = stack.enter_context(h5py.File(source, "r"))
        if file.visititems_links(lambda _, link: isinstance(link, h5py.ExternalLink) or None):
            raise Yolo3Error(f"{path}: refers to other files, which a model must not")
        yield file


def _read_metadata(path: Path) -> Network | None:
    if _is_archive(path):
        with _reading(path), _open_archive(path) as archive:
            text = archive.read(METADATA_KEY) if METADATA_KEY in archive.namelist() else None
    else:
        with _open_hdf5(path) as file:
            text = file.attrs.get(METADATA_KEY)
    return None if text is None else decode_metadata(text, path)


def _read_description(path: Path) -> Network | None:
    """Of a file that Keras saved. The config is only searched as text, never evaluated."""
    if _is_archive(path):
        with _reading(path), _open_archive(path) as archive:
            text = archive.read(_CONFIG_MEMBER).decode()
    else:
        with _open_hdf5(path) as file:
            text = " ".join(_layer_variables(file)) if "layers" in file else str(file.attrs.get("model_config"))
    return find_description(text, path)


def _layer_variables(model: Any) -> dict[str, Any]:
    """Each layer's name and group of variables, in Keras 3's own layout. Nested models are opened."""
    found: dict[str, Any] = {}
    for layer in model["layers"].values():
        if "layers" in layer:
            found |= _layer_variables(layer)
        elif "vars" in layer:
            found[layer["vars"].attrs["name"]] = layer["vars"]
    return found


def _stored_layers(file: Any) -> dict[str, LayerArrays]:
    named = {}
    if "layers" in file:
        for name, variables in _layer_variables(file).items():
            named[name] = [variables[str(index)] for index in range(len(variables))]
    else:
        for name, group in file.get("model_weights", file).items():
            named[name] = [group[weight] for weight in group.attrs.get("weight_names", [])]
    if any(dataset.external or dataset.is_virtual for datasets in named.values() for dataset in datasets):
        raise ValueError("its weights lie in other files")
    return in_cfg_order(named)


def _read_weights(path: Path, network: Network) -> Iterator[LayerWeights]:
    with _open_hdf5(path) as file:
        for weights in layer_weights(_stored_layers(file), network, path):
            yield weights.checked(path)
