"""Batches, augmentation, targets, the loss, callbacks, anchors, and the loop of `train`."""
