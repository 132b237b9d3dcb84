"""Anchors, augmentation, targets, the loss and the fit loop."""
