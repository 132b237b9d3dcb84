"""`.keras` and `.h5` files. Keras writes them; they are read as plain HDF5, so that nothing in one can run."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from yolo3.errors import Yolo3Error
from yolo3.files import atomic_path, refuse_to_overwrite
from yolo3.network.description import BatchNorm, ConvWeights, Network, Resize, StoredWeights
from yolo3.network.layers import Layer, LayerError, Positive

KERAS_SUFFIXES = (".keras", ".h5")
MODEL_VERSION = 1
_METADATA = "yolo3.json"  # a member of the archive, or an attribute of the HDF5 root


class _Metadata(Struct):
    version: int
    layers: tuple[Layer, ...]
    size: tuple[Positive, Positive]
    resize: Resize
    channels: Literal[1, 3]
    epsilon: Annotated[float, Meta(ge=0)]
    class_names: tuple[str, ...]
    official: str


_FIELDS = _Metadata.__struct_fields__[1:]


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in KERAS_SUFFIXES:
        raise Yolo3Error(f"{path}: the model's name must end in .keras or .h5")
    refuse_to_overwrite(path, _is_ours)


def save_keras(network: Network, path: Path, weights_only: bool = False) -> Any:
    """Write the model with our metadata, and return the Keras model."""
    check_destination(path)
    is_archive = path.suffix.lower() == ".keras"
    if weights_only and is_archive:
        raise Yolo3Error(f"{path}: a weights-only file's name must end in .h5")

    import h5py

    from yolo3.network.keras_model import build_model, save_model

    model = build_model(network)
    metadata = msgspec.json.encode(_Metadata(MODEL_VERSION, *(getattr(network, name) for name in _FIELDS)))
    with atomic_path(path) as temporary:
        save_model(model, temporary)
        if is_archive:
            with zipfile.ZipFile(temporary, "a") as archive:
                archive.writestr(_METADATA, metadata)
        else:
            with h5py.File(temporary, "a") as file:
                file.attrs[_METADATA] = metadata.decode()
                if weights_only:
                    del file.attrs["model_config"]
    return model


def read_keras(path: Path, described: Network | None = None) -> Network:
    """The network in the file. `described`, from a cfg, takes the place of the file's own layers and settings."""
    stored = _read_metadata(path)
    if described and stored:
        described = replace(described, epsilon=stored.epsilon, class_names=stored.class_names, official=stored.official)
    network = described or stored
    if network is None:
        raise Yolo3Error(f"{path}: does not record its anchors and masks; give the cfg that it was made from as --cfg")
    return replace(network, weights=StoredWeights(path, lambda: _read_weights(path, network)))


def _is_ours(path: Path) -> bool:
    try:
        return _read_metadata(path) is not None
    except Yolo3Error:
        return False


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, zipfile.BadZipFile, msgspec.DecodeError, LayerError) as error:
        raise Yolo3Error(f"{path}: is not a Keras model, or is damaged or cut short ({error})") from error


@contextmanager
def _open_hdf5(path: Path) -> Iterator[Any]:
    import h5py

    with _reading(path), ExitStack() as stack:
        source: Any = path
        if _is_archive(path):
            # Before Python 3.12, every seek inside an archive's member reads it from the start.
            archive = stack.enter_context(zipfile.ZipFile(path))
            source = archive.extract("model.weights.h5", stack.enter_context(TemporaryDirectory()))
        yield stack.enter_context(h5py.File(source, "r"))


def _is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _read_metadata(path: Path) -> Network | None:
    with _reading(path):
        if _is_archive(path):
            with zipfile.ZipFile(path) as archive:
                text = archive.read(_METADATA) if _METADATA in archive.namelist() else None
        else:
            with _open_hdf5(path) as file:
                text = file.attrs.get(_METADATA)
                if str(np.asarray(file.attrs.get("keras_version", "3"), str)).startswith(("1", "2")):
                    raise Yolo3Error(f"{path}: is a Keras 2 file, which cannot be read; convert its Darknet weights")
        if text is None:
            return None
        content = msgspec.json.decode(text)
        if content["version"] > MODEL_VERSION:
            raise Yolo3Error(f"{path}: was written by a newer yolo3; upgrade to read it")
        metadata = msgspec.convert(content, _Metadata)
        network = Network(**{name: getattr(metadata, name) for name in _FIELDS})
        if not network.shapes or not network.heads:
            raise Yolo3Error(f"{path}: describes no detection head")
        return network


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
    order = sorted(named, key=lambda name: int(re.findall(r"\d*$", name)[0] or 0))
    return [named[name] for name in order if named[name]]


def _read_weights(path: Path, network: Network) -> Iterator[ConvWeights]:
    with _open_hdf5(path) as file:
        layers = _stored_layers(file)
        kernels = [datasets for datasets in layers if datasets[0].ndim == 4]
        norms = iter(datasets for datasets in layers if len(datasets) == 4)
        if len(kernels) != len(network.convolutions):
            raise Yolo3Error(f"{path}: has {len(kernels)} convolutions, but the cfg has {len(network.convolutions)}")
        for number, ((layer, inputs), (kernel, *bias)) in enumerate(zip(network.convolutions, kernels, strict=True)):
            shape = (layer.size, layer.size, inputs // layer.groups, layer.filters)
            vectors = [
                np.asarray(vector, np.float32) for vector in (next(norms, []) if layer.batch_normalize else bias)
            ]
            expected = [(layer.filters,)] * (4 if layer.batch_normalize else 1)
            if kernel.size != np.prod(shape) or [vector.shape for vector in vectors] != expected:
                raise Yolo3Error(f"{path}: convolution {number} is {kernel.shape}, but the cfg describes {shape}")
            values = np.asarray(kernel, np.float32).reshape(shape).transpose(3, 2, 0, 1)
            if layer.batch_normalize:
                gamma, beta, mean, variance = vectors
                yield ConvWeights(values, beta, BatchNorm(gamma, mean, variance))
            else:
                yield ConvWeights(values, vectors[0], None)
