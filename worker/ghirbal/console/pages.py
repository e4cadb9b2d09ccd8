"""The pages, and the requests that the queue page makes as a moderator works."""

import secrets
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import AwareDatetime, BaseModel

from ghirbal.console.explain import Span, driving_words
from ghirbal.console.feed import Feed
from ghirbal.console.overview import Overview
from ghirbal.console.problem import Problem
from ghirbal.console.queue import Bucket, Queue
from ghirbal.console.records import Label, harms, labels_for
from ghirbal.console.render import render, say
from ghirbal.console.verdicts import Verdicts
from ghirbal.models.format.manifest import ROOT
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import LANGUAGES, Flag, Kind, Post

Field = Annotated[str, Form(max_length=64)]


class Filters(BaseModel):
    """An empty value matches everything."""

    kind: Kind = "flags"
    language: str = ""
    category: str = ""
    action: str = ""

    def select(self, buckets: Iterable[Bucket]) -> list[Bucket]:
        return [
            bucket for bucket in buckets if all(wish in ("", getattr(bucket, name)) for name, wish in self)
        ]


def model_routes(moderator: Moderator) -> APIRouter:
    """The pages that need neither Kafka nor Redis."""
    routes = APIRouter(include_in_schema=False)

    def judge(text: str) -> tuple[Flag, list[Span]]:
        post = Post(text)
        flag = Flag.of(moderator.moderate([post])[0], post)
        return flag, _marks(moderator, flag)

    @routes.api_route("/try", methods=["GET", "POST"])
    async def try_a_text(request: Request, text: Annotated[str, Form()] = "") -> Response:
        threads = request.app.state.model_threads
        flag, marks = await to_thread.run_sync(judge, text, limiter=threads) if text else (None, [])
        return render(request, "try.html", text=text, flag=flag, marks=marks)

    @routes.get("/docs")
    def docs(request: Request) -> Response:
        return render(request, "docs.html", spec=request.app.openapi())

    return routes


def queue_routes(moderator: Moderator, queue: Queue, verdicts: Verdicts, feed: Feed) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    def notice(request: Request) -> str | None:
        problem = feed.problem
        return say(request, problem) if problem else None

    @routes.get("/")
    def queue_page(request: Request, filters: Annotated[Filters, Query()]) -> Response:
        waiting = [bucket.language for bucket in queue.backlog()]
        languages = dict.fromkeys(filter(None, [*LANGUAGES, *waiting, filters.language]))
        return render(
            request, "queue.html", filters=filters, languages=languages, viewer=secrets.token_hex(16)
        )

    @routes.get("/overview")
    def overview(request: Request) -> Response:
        values = {"overview": Overview.of(queue), "keep_seconds": queue.keep_seconds, "unread": feed.unread}
        return render(request, "overview.html", notice=notice(request), **values)

    @routes.post("/queue/next")
    def next_card(request: Request, viewer: Field, filters: Annotated[Filters, Query()]) -> Response:
        backlog = queue.backlog()
        buckets = filters.select(backlog)
        values = {"card": queue.next(viewer, buckets), "waiting": sum(backlog[bucket] for bucket in buckets)}
        return render(request, "next.html", notice=notice(request), kind=filters.kind, **values)

    @routes.get("/queue/words")
    async def words(request: Request, decision: str) -> Response:
        if not (flag := await to_thread.run_sync(queue.flag, decision)):
            raise Problem("no_longer_waiting", 409)
        find = partial(_marks, moderator, flag)
        marks = await to_thread.run_sync(find, limiter=request.app.state.model_threads)
        return render(request, "words.html", flag=flag, marks=marks)

    @routes.post("/queue/verdict")
    def verdict(request: Request, viewer: Field, decision: Field, label: Annotated[Label, Form()]) -> Any:
        return verdicts.give(request.state.moderator, viewer, decision, labels_for(label))

    @routes.post("/queue/withdraw")
    def withdraw(
        request: Request, viewer: Field, decision: Field, reviewed_at: Annotated[AwareDatetime, Form()]
    ) -> None:
        verdicts.withdraw(request.state.moderator, viewer, decision, reviewed_at)

    @routes.post("/queue/skip")
    def skip(viewer: Field, decision: Field) -> None:
        queue.skip(viewer, decision)

    @routes.post("/queue/unskip")
    def unskip(viewer: Field, decision: Field) -> None:
        taken = queue.take(viewer, decision)
        if not (taken and taken.waiting):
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


def _marks(moderator: Moderator, flag: Flag) -> list[Span]:
    if not (flag.text and flag.scores) or flag.action == "allow":
        return []
    named = [head for each in flag.reasons if (head := each.partition("_above_")[0]) in flag.scores]
    harm = next((each for each in named + harms(flag.labels) if each != ROOT), None)
    return (harm and driving_words(moderator, flag.text, harm)) or driving_words(moderator, flag.text, ROOT)
