"""Writes a model for another runtime, and checks the file in that runtime."""
