"""Each command as a function that takes its options as keywords and returns a result. `cli` only parses and prints."""
