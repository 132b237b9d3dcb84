"""Joins LiteRT models end to end, into one graph."""

from collections.abc import Sequence
from typing import Any

from tensorflow.lite.tools.flatbuffer_utils import convert_bytearray_to_object, convert_object_to_bytearray

_SUBGRAPH_FIELDS = ("condSubgraphIndex", "bodySubgraphIndex", "thenSubgraphIndex", "elseSubgraphIndex")
_ABSENT = -1  # an optional input


def join(parts: Sequence[bytes], output_names: Sequence[str]) -> bytes:
    """Each part's inputs are the outputs of the same names of the part before it.

    The result's tensors have the signature's names, and its outputs are in this order, for clients without signatures.
    """
    whole, *rest = map(convert_bytearray_to_object, parts)
    for part in rest:
        _append(whole, part)
    main, signature = whole.subgraphs[0], whole.signatureDefs[0]
    signature.outputs.sort(key=lambda port: output_names.index(port.name.decode()))
    main.outputs = [port.tensorIndex for port in signature.outputs]
    for port in (*signature.inputs, *signature.outputs):
        main.tensors[port.tensorIndex].name = port.name
    whole.metadata = None  # it describes only the first part
    return bytes(convert_object_to_bytearray(whole))


def _append(whole: Any, part: Any) -> None:
    _renumber(part, len(whole.buffers), len(whole.operatorCodes), len(whole.subgraphs) - 1)
    main, (added, *loop_bodies) = whole.subgraphs[0], part.subgraphs
    signature, added_signature = whole.signatureDefs[0], part.signatureDefs[0]

    outputs = {port.name: port.tensorIndex for port in signature.outputs}
    places = {_ABSENT: _ABSENT} | {port.tensorIndex: outputs[port.name] for port in added_signature.inputs}
    for index, tensor in enumerate(added.tensors):
        if index not in places:
            places[index] = len(main.tensors)
            main.tensors.append(tensor)
    for operator in added.operators:
        operator.inputs = [places[index] for index in operator.inputs]
        operator.outputs = [places[index] for index in operator.outputs]
    for port in added_signature.outputs:
        port.tensorIndex = places[port.tensorIndex]

    signature.outputs = added_signature.outputs
    main.operators += added.operators
    whole.subgraphs += loop_bodies
    whole.buffers += part.buffers
    whole.operatorCodes += part.operatorCodes


def _renumber(part: Any, buffers: int, codes: int, subgraphs: int) -> None:
    """For its place after this many of each."""
    for graph in part.subgraphs:
        for tensor in graph.tensors:
            tensor.buffer += buffers
        for operator in graph.operators:
            operator.opcodeIndex += codes
            for field in _SUBGRAPH_FIELDS:
                if hasattr(operator.builtinOptions, field):
                    setattr(operator.builtinOptions, field, getattr(operator.builtinOptions, field) + subgraphs)
