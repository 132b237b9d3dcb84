"""The Keras pieces together, on the backend that KERAS_BACKEND names, in a folder with data.yaml: keras_fit.py MODEL"""

import sys
from pathlib import Path

import keras
import numpy as np

import yolo3

keras.utils.set_random_seed(0)
data = yolo3.load_dataset("data.yaml")
model = yolo3.load_model(sys.argv[1], new_classes=data.class_names)
yolo = yolo3.YOLO(model, precision="float32")
frozen = model.get_layer("conv_0")
frozen.trainable, frozen_kernel = False, frozen.get_weights()[0]

model.compile(keras.optimizers.Adam(1e-2), loss=yolo3.YoloLoss(model))
callbacks = [
    yolo3.MeanAveragePrecision(data["val"]),
    keras.callbacks.ModelCheckpoint("best.keras", monitor="val_map", mode="max", save_best_only=True),
    keras.callbacks.EarlyStopping(monitor="val_map", mode="max", patience=10),
    keras.callbacks.TensorBoard("logs"),
]
batches, validation = yolo3.Batches(data["train"], model, 4, mosaic=0), yolo3.Batches(data["val"], model)
logs = model.fit(batches, epochs=7, validation_data=validation, callbacks=callbacks, verbose=0).history
model.save("mine.keras")
model.load_weights("mine.keras")

assert logs["loss"][-1] < logs["loss"][0] / 2 and max(logs["val_map"]) > 0.4, logs
for prefix in ("", "val_"):
    terms = [logs[f"{prefix}{term}_loss"] for term in ("box", "objectness", "class")]
    np.testing.assert_allclose(np.sum(terms, axis=0), logs[f"{prefix}loss"], rtol=1e-4)
assert np.array_equal(frozen.get_weights()[0], frozen_kernel)
assert list(Path("logs/validation").glob("events.*"))
for file, expected in (("best.keras", max(logs["val_map"])), ("mine.keras", logs["val_map"][-1])):
    yolo3.detect(data, model=file, no_draw=True)
    result = yolo3.evaluate(data)  # it leaves out the training images, which the model has recorded
    assert abs(result.map - expected) < 1e-6 and result.image_count == len(data["val"]), (result, expected)

# The detector was made before the training, and the layers must agree with it.
images = np.stack([np.asarray(keras.utils.load_img(path)) for path in data["val"].image_paths[:3]])
final = yolo3.layers.NonMaxSuppression(model, score=0.01)(yolo3.layers.DecodeBoxes(model)(model.output))
outputs = keras.Model(model.input, final).predict(images / np.float32(255), verbose=0)
for image, found in enumerate(yolo.detect(images, 0.01)):
    assert outputs["count"][image] == len(found) > 0
    np.testing.assert_allclose(outputs["boxes"][image, : len(found)], found.boxes, atol=0.02)
    assert np.array_equal(outputs["class_ids"][image, : len(found)], found.class_ids)
