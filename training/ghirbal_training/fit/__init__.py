"""Fits the parts of a model."""
