"""Reads users' files of posts: JSON Lines, CSV, TSV, xlsx and plain text."""

from ghirbal.files.read import Format, ReadOptions, read_posts, read_rows

__all__ = ["Format", "ReadOptions", "read_posts", "read_rows"]
