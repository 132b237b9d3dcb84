"""A head's raw output as predictions and their priors, in `keras.ops`."""

from yolo3.models.heads.head import Head, Priors, Tensor
from yolo3.models.keras.keras_import import keras

ops = keras.ops


def flatten_head(raw: Tensor, head: Head) -> Tensor:
    """From (images, rows, columns, channels) to (images, slots, depth)."""
    images, rows, columns, _ = ops.shape(raw)
    return ops.reshape(head.side_by_side(ops, raw), (images, rows * columns * head.anchor_count, head.depth))


def slot_priors(raw: Tensor, head: Head, cell_size: tuple[float, float], slots: Tensor | None = None) -> Priors:
    """For these slots of the raw output, or for all of them."""
    _, rows, columns, _ = ops.shape(raw)
    if slots is None:
        slots = ops.arange(rows * columns * head.anchor_count, dtype="int32")
    cells = slots // head.anchor_count
    return Priors(
        cells=ops.cast(ops.stack([cells % columns, cells // columns], axis=-1), "float32"),
        cell_size=ops.convert_to_tensor(cell_size, "float32"),
        anchors=ops.take(
            ops.convert_to_tensor(head.own_anchors(cell_size), "float32"), slots % head.anchor_count, axis=0
        ),
    )


def input_size(raw: Tensor, cell_size: tuple[float, float]) -> Tensor:
    """The width and height of the input that gave this raw output."""
    _, rows, columns, _ = ops.shape(raw)
    grid = ops.stack([ops.cast(columns, "float32"), ops.cast(rows, "float32")])
    return grid * ops.convert_to_tensor(cell_size, "float32")


def take_rows(values: Tensor, rows: Tensor) -> Tensor:
    """Each image's own rows: (images, n, width) and (images, k) give (images, k, width)."""
    images, count, width = ops.shape(values)
    starts = ops.expand_dims(ops.arange(images, dtype="int32") * count, 1)
    return ops.take(ops.reshape(values, (-1, width)), ops.cast(rows, "int32") + starts, axis=0)


def best_rows(values: Tensor, limit: int) -> Tensor:
    """The positions of each image's highest values, best first: (images, n) gives (images, min(n, limit))."""
    count = ops.shape(values)[1]
    # A plain number must stay one, because JAX needs to know the size when it compiles.
    return ops.top_k(values, min(limit, count) if isinstance(count, int) else ops.minimum(limit, count))[1]
