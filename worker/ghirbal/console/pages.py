"""The pages, and the requests that the queue page makes as a moderator works."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import AwareDatetime, BaseModel
from starlette.requests import ClientDisconnect

from ghirbal.console.display import post_link
from ghirbal.console.entries import Bucket
from ghirbal.console.explain import Span, driving_words
from ghirbal.console.feed import Feed
from ghirbal.console.overview import Overview
from ghirbal.console.problem import Problem
from ghirbal.console.queue import Queue
from ghirbal.console.records import Item, Label, harms, labels_for
from ghirbal.console.render import WORDING, render, say
from ghirbal.console.verdicts import Verdicts
from ghirbal.errors import GhirbalError
from ghirbal.models.format.manifest import CORE_HEADS, ROOT
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import CATEGORIES, LANGUAGES, Flag, Kind, Post

Field = Annotated[str, Form(max_length=64)]
# More than a busy stream of decisions puts between two looks at the topics.
BEHIND_RECORDS = 10_000


class Filters(BaseModel):
    """`kind` is the tab. Any other value that is empty matches everything."""

    kind: Kind = "flags"
    origin: Literal["", "flags", "report", "appeal"] = ""
    language: str = ""
    harm: str = ""
    action: str = ""

    def select(self, buckets: Iterable[Bucket]) -> list[Bucket]:
        return [
            bucket
            for bucket in buckets
            if (bucket.kind == "audit") == (self.kind == "audit")
            and bucket.harm == self.harm
            and self.origin in ("", bucket.kind)
            and self.language in ("", bucket.language)
            and self.action in ("", bucket.action)
        ]


def model_routes(moderator: Moderator) -> APIRouter:
    """The pages that need neither Kafka nor Redis."""
    routes = APIRouter(include_in_schema=False)

    def judge(text: str) -> dict[str, Any]:
        post = Post(text)
        item = Item.of(moderator.moderate([post], always_thresholds=True)[0], post)
        return {"item": item, "marks": _marks(moderator, item)}

    @routes.api_route("/try", methods=["GET", "POST"])
    async def try_a_text(request: Request, text: Annotated[str, Form()] = "") -> Response:
        try:
            found = await _score(request, partial(judge, text)) if text else {"item": None}
        except GhirbalError:
            message = say(request, Problem("model_down"))
            return render(request, "try.html", 503, text=text, item=None, message=message)
        return render(request, "try.html", text=text, message=None, **found)

    @routes.get("/docs")
    def docs(request: Request) -> Response:
        return render(request, "docs.html", spec=request.app.openapi())

    return routes


def queue_routes(moderator: Moderator, queue: Queue, verdicts: Verdicts, feed: Feed) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    def state(request: Request, *more: Problem) -> dict[str, Any]:
        ready, unread = queue.progress()
        problems = [feed.problem] if feed.problem else []
        if not problems and (not ready or unread > BEHIND_RECORDS):
            problems = [Problem("still_reading", n=f"{unread:,}")]
        return {"ready": ready, "notices": [say(request, each) for each in (*problems, *more)]}

    @routes.get("/")
    def queue_page(request: Request, filters: Annotated[Filters, Query()]) -> Response:
        backlog = queue.backlog()
        languages = [*LANGUAGES, *(bucket.language for bucket in backlog), filters.language]
        heads = [head for head in WORDING["en"]["head"] if head != ROOT]
        categories = [f"category:{category}" for category in CATEGORIES]
        known = [*heads, *(bucket.harm for bucket in backlog if ":" not in bucket.harm), *categories]
        choices = {"languages": _distinct(languages), "harms": _distinct([*known, filters.harm])}
        return render(request, "queue.html", filters=filters, viewer=secrets.token_hex(16), **choices)

    @routes.get("/overview")
    def overview(request: Request) -> Response:
        # Asked first, so that figures from before the queue was whole are never shown as final.
        values = state(request, *feed.unreadable)
        return render(request, "overview.html", overview=Overview.of(queue), **values)

    @routes.post("/queue/next")
    def next_card(request: Request, viewer: Field, filters: Annotated[Filters, Query()]) -> Response:
        may_show_deleted = (each for each in feed.unreadable if each.key == "events_forbidden")
        values, backlog = state(request, *may_show_deleted), queue.backlog()
        buckets = filters.select(backlog)
        if card := queue.next(viewer, buckets):
            link = post_link(moderator.settings.console_post_url, card.item)
            values |= {"link": link, "other_harms": _other_harms(card.item.scores)}
        waiting = sum(backlog[bucket] for bucket in buckets)
        return render(request, "next.html", card=card, waiting=waiting, kind=filters.kind, **values)

    @routes.get("/queue/words")
    async def words(request: Request, item: str) -> Response:
        await request.body()
        if not (found := await to_thread.run_sync(queue.item, item)):
            raise Problem("no_longer_waiting", 409)
        marks = await _score(request, partial(_marks, moderator, found))
        return render(request, "words.html", item=found, marks=marks)

    @routes.post("/queue/verdict")
    def verdict(
        request: Request,
        viewer: Field,
        item: Field,
        label: Annotated[Label, Form()],
        harm: Annotated[list[str] | None, Form()] = None,
    ) -> Any:
        found = queue.item(item)
        named = {head: head in (harm or ()) for head in _other_harms(found.scores if found else None)}
        return verdicts.give(request.state.moderator, viewer, item, labels_for(label, named))

    @routes.post("/queue/withdraw")
    def withdraw(
        request: Request,
        viewer: Field,
        item: Field,
        reviewed_at: Annotated[AwareDatetime | None, Form()] = None,
    ) -> None:
        verdicts.withdraw(request.state.moderator, viewer, item, reviewed_at)

    @routes.post("/queue/skip")
    def skip(viewer: Field, item: Field) -> None:
        queue.skip(viewer, item)

    @routes.post("/queue/unskip")
    def unskip(viewer: Field, item: Field) -> None:
        claim = queue.take(viewer, item)
        if not (claim and claim.waiting):
            raise Problem("no_longer_waiting", 409)

    @routes.post("/queue/release")
    def release(viewer: Field) -> None:
        queue.release(viewer)

    return routes


def no_queue_routes() -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    @routes.get("/overview")
    def no_queue() -> None:
        raise Problem("no_queue", 200)

    return routes


async def _score[Result](request: Request, work: Callable[[], Result]) -> Result:
    """Waits for a turn at the model, and gives it up if the page has moved on. The body must have been read."""
    async with request.app.state.model_threads:
        if await request.is_disconnected():
            raise ClientDisconnect
        return await to_thread.run_sync(work)


def _other_harms(scores: Mapping[str, float] | None) -> list[str]:
    """What a verdict can name besides offence and hate, whether or not the model scores it."""
    core = {head.name for head in CORE_HEADS}
    return [head for head in _distinct([*WORDING["en"]["head"], *(scores or ())]) if head not in core]


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))


def _marks(moderator: Moderator, flag: Flag) -> list[Span]:
    if not (flag.text and flag.scores) or (flag.action == "allow" and not harms(flag.labels)):
        return []
    named = [head for each in flag.reasons if (head := each.partition("_above_")[0]) in flag.scores]
    harm = next((each for each in named + harms(flag.labels) if each != ROOT), None)
    return (harm and driving_words(moderator, flag.text, harm)) or driving_words(moderator, flag.text, ROOT)
