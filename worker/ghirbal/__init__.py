"""Streaming moderation of Arabic, Tunisian, French and English posts."""

from ghirbal.errors import GhirbalError
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import Decision, Post
from ghirbal.settings import Settings

__all__ = ["Decision", "GhirbalError", "Moderator", "Post", "Settings"]
