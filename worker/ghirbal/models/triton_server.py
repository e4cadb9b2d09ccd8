"""The name that every model folder's `model.py` imports, and so part of the folder's format."""

from ghirbal.models.triton.server import ServedModel

__all__ = ["ServedModel"]
