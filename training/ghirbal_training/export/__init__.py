"""Writes a fitted model as a model folder."""
