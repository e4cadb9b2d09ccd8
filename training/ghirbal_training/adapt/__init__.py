"""Adapts a model to a team's own labels, from its shipped weights."""
