"""Keras, imported quietly."""

from yolo3.models.keras.quiet import quiet_import

__all__ = ["backend_name", "keras"]

quiet_import("keras")
import keras  # noqa: E402

backend_name = keras.config.backend
