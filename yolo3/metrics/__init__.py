"""Scoring: one match table, and the figures that are views of it."""
