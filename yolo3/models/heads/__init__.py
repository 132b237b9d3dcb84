"""The heads. Each owns its depth, activations, box decoding, targets and loss."""
