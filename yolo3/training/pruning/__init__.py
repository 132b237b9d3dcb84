"""Makes a model narrower: cut the channels that matter least, fine-tune, measure, and again."""
