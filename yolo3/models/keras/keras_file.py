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
from yolo3.models.keras.keras_yolo3 import KERAS_EPSILON, network_of_kernels
from yolo3.models.metadata import METADATA_KEY, decode_metadata, encode_metadata
from yolo3.models.network import MAX_PARAMETERS, BatchNorm, ConvWeights, Network, StoredWeights
from yolo3.models.pretrained import OFFICIAL

log = logging.getLogger(__name__)

KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")
_WEIGHTS_MEMBER = "model.weights.h5"
_MAX_UNPACKED = {METADATA_KEY: 1 << 28, _WEIGHTS_MEMBER: 16 * MAX_PARAMETERS}  # an optimiser's state may be there too


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".keras", ".h5"):
        raise Yolo3Error(f"{path}: the model's name must end in .keras or .h5")


def save_keras(network: Network, path: Path, weights_only: bool = False) -> Any:
    """Write the model with our metadata, and return the Keras model."""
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
    stored = _read_metadata(path)
    if stored and described:
        network = replace(
            described,
            epsilon=stored.epsilon,
            class_names=stored.class_names,
            official=stored.official,
            trained_on=stored.trained_on,
        )
        network = OFFICIAL[stored.official].correct(network) if stored.official in OFFICIAL else network
        if (network.heads, network.resize) != (stored.heads, stored.resize):
            log.warning("The cfg's anchors, masks or resize mode replace the ones that %s records.", path)
    else:
        network = stored or _without_metadata(path, described)
    return replace(network, weights=StoredWeights(path.absolute(), partial(_read_weights, path.absolute(), network)))


def _without_metadata(path: Path, described: Network | None) -> Network:
    if not _is_archive(path):
        with _open_hdf5(path) as file:
            if re.match(r"(b')?[12]\.", str(file.attrs.get("keras_version"))):
                network = described or network_of_kernels(
                    [each[0].shape for each in _kernels(_stored_layers(file))], path
                )
                stated = re.search(
                    r'"BatchNormalization".*?"epsilon": (\d[.\d]*(?:e-\d+)?)', str(file.attrs.get("model_config"))
                )
                return replace(network, epsilon=float(stated[1]) if stated else KERAS_EPSILON)
    if described is None:
        raise Yolo3Error(f"{path}: does not record its anchors and masks; give the cfg that it was made from as `cfg`")
    return described


def has_metadata(path: Path) -> bool:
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
        if _is_archive(path):  # before Python 3.12, every seek inside a member reads it from the start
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


def _stored_layers(file: Any) -> list[list[Any]]:
    """Each layer's datasets, ordered by the number that ends its name. The file's own order is graph depth."""
    named = {}
    if "layers" in file:
        for group in file["layers"].values():
            variables = group["vars"]
            named[variables.attrs["name"]] = [variables[str(index)] for index in range(len(variables))]
    else:
        for name, group in file.get("model_weights", file).items():
            named[name] = [group[weight] for weight in group.attrs.get("weight_names", [])]
    if any(dataset.external or dataset.is_virtual for datasets in named.values() for dataset in datasets):
        raise ValueError("its weights lie in other files")
    order = sorted(named, key=lambda name: int(number[1]) if (number := re.search(r"_(\d+)$", name)) else 0)
    return [named[name] for name in order if named[name]]


def _kernels(layers: list[list[Any]]) -> list[list[Any]]:
    return [datasets for datasets in layers if datasets[0].ndim == 4]


def _read_weights(path: Path, network: Network) -> Iterator[ConvWeights]:
    with _open_hdf5(path) as file:
        layers = _stored_layers(file)
        kernels, norms = _kernels(layers), iter(datasets for datasets in layers if len(datasets) == 4)
        if len(kernels) != len(network.convolutions):
            raise Yolo3Error(f"{path}: has {len(kernels)} convolutions, but the cfg has {len(network.convolutions)}")
        for number, ((layer, inputs), (kernel, *bias)) in enumerate(zip(network.convolutions, kernels, strict=True)):
            shape = (layer.size, layer.size, inputs // layer.groups, layer.filters)
            depthwise = (layer.size, layer.size, inputs, layer.filters // inputs) if layer.groups == inputs else shape
            vectors = next(norms, []) if layer.batch_normalize else bias
            expected = [(layer.filters,)] * (4 if layer.batch_normalize else 1)
            if kernel.shape not in (shape, depthwise) or [vector.shape for vector in vectors] != expected:
                raise Yolo3Error(f"{path}: convolution {number} is {kernel.shape}, but the cfg describes {shape}")
            values = np.asarray(kernel, np.float32).reshape(shape).transpose(3, 2, 0, 1)
            first, *rest = (np.asarray(vector, np.float32) for vector in vectors)
            weights = (
                ConvWeights(values, rest[0], BatchNorm(first, *rest[1:])) if rest else ConvWeights(values, first, None)
            )
            yield weights.checked(path)
