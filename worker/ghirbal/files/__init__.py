"""Reads users' files of posts: JSON Lines, CSV, TSV, xlsx and plain text."""

from ghirbal.files.read import Format, Reading, read_posts, read_rows

__all__ = ["Format", "Reading", "read_posts", "read_rows"]
