"""Turns a model's outputs into probabilities and thresholds."""
