"""What claims.lua answers: a card to show, and a claim on one to judge it."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Json

from ghirbal.console.records import Item, Summary, Verdict
from ghirbal.schema import Action, Source

# Lua writes an empty list as {}.
type LuaList[Element] = Annotated[list[Element], BeforeValidator(list)]


class Version(BaseModel):
    """The worker's latest decision on a post. `sent` is the post's time in milliseconds."""

    id: str
    action: Action
    source: Json[Source | None]
    sent: int


class PostState(BaseModel):
    """`judged` has, for the verdict of each kind, the `sent` of the version that it was given on."""

    version: Json[Version] | None = None
    removed: bool
    verdicts: dict[str, Json[Verdict]]
    judged: dict[str, int]

    @property
    def standing(self) -> list[Verdict]:
        """Oldest first."""
        return sorted((it for it in self.verdicts.values() if it.labels), key=lambda it: it.reviewed_at)

    @property
    def edited_after_judging(self) -> bool:
        """After the text that its standing verdicts concern or, with none, that the worker removed."""
        if not self.version:
            return False
        if judged := [sent for kind, sent in self.judged.items() if self.verdicts[kind].labels]:
            return self.version.sent > max(judged)
        return self.removed and not self.verdicts and self.version.action != "remove"

    def edited_since(self, summary: Summary) -> bool:
        """Since it was reported or appealed. An edit withdraws any other card."""
        version = self.version
        return bool(summary.event and version and version.sent > summary.decided_at.timestamp() * 1000)


class OtherFlag(BaseModel):
    decision: Json[Summary]
    harms: Json[list[str]]
    verdict: Json[Verdict] | None = None


class Card(BaseModel):
    """The oldest of the `copies` that wait. `other_flags` counts its author's, and `history` has the latest."""

    item: Json[Item]
    copies: int
    post: PostState
    repeats: LuaList[Json[Item]]
    other_flags: int
    history: LuaList[OtherFlag]

    @property
    def edited(self) -> bool:
        return self.post.edited_since(self.item)


class Claim(BaseModel):
    """`retry`: this viewer has tried to judge the item before, and the post has not changed since.

    `verdict` is the latest of a moderator who saw this item, and `latest` the latest on any copy.
    """

    summary: Json[Summary]
    post: PostState
    waiting: bool
    retry: bool
    verdict: Json[Verdict] | None = None
    latest: Json[Verdict] | None = None
