"""Measures decisions against labelled posts."""
