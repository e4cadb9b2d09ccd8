"""Runs an encoder on the CPU or on a GPU."""
