"""Reads users' files of posts: JSON, JSON Lines, CSV, TSV, xlsx and plain text."""

from ghirbal.files.formats import Format
from ghirbal.files.read import ReadOptions, read_posts, read_rows

__all__ = ["Format", "ReadOptions", "read_posts", "read_rows"]
