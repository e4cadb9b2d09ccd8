"""Normalising, windows and language identification. Nothing here does I/O."""
