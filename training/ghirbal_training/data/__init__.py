"""Corpora, their splits, and the posts that a recipe trains on."""
