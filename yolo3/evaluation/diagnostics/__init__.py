"""Explains a score: kinds of errors, warnings, and the differences between tools."""
