"""ONNX graphs and their files."""
