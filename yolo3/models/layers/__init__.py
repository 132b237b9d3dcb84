"""The layer types. Each owns its cfg keys, its output shape and the shapes of its weights."""
