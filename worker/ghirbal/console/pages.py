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
from ghirbal.console.queue import Lane, Queue
from ghirbal.console.records import Finding, labels_for
from ghirbal.console.render import render, say
from ghirbal.console.verdicts import Verdicts
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import LANGUAGES, Flag, Kind, Post

Field = Annotated[str, Form(max_length=64)]


class Filters(BaseModel):
    """An empty value matches everything."""

    kind: Kind = "flags"
    language: str = ""
    category: str = ""
    action: str = ""

    def select(self, lanes: Iterable[Lane]) -> list[Lane]:
        return [lane for lane in lanes if all(wish in ("", getattr(lane, name)) for name, wish in self)]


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
    def desk(request: Request, filters: Annotated[Filters, Query()]) -> Response:
        waiting = [lane.language for lane in queue.backlog()]
        languages = dict.fromkeys(filter(None, [*LANGUAGES, *waiting, filters.language]))
        return render(request, "queue.html", filters=filters, languages=languages, seat=secrets.token_hex(16))

    @routes.get("/overview")
    def overview(request: Request) -> Response:
        values = {"overview": Overview.of(queue), "keep_seconds": queue.keep_seconds, "unread": feed.unread}
        return render(request, "overview.html", notice=notice(request), **values)

    @routes.post("/queue/next")
    def next_card(request: Request, seat: Field, filters: Annotated[Filters, Query()]) -> Response:
        backlog = queue.backlog()
        lanes = filters.select(backlog)
        values = {"card": queue.next(seat, lanes), "waiting": sum(backlog[lane] for lane in lanes)}
        return render(request, "next.html", notice=notice(request), kind=filters.kind, **values)

    @routes.get("/queue/words")
    async def words(request: Request, decision: str) -> Response:
        if not (flag := await to_thread.run_sync(queue.flag, decision)):
            raise Problem("no_longer_waiting", 409)
        find = partial(_marks, moderator, flag)
        marks = await to_thread.run_sync(find, limiter=request.app.state.model_threads)
        return render(request, "words.html", flag=flag, marks=marks)

    @routes.post("/queue/verdict")
    def verdict(request: Request, seat: Field, decision: Field, finding: Annotated[Finding, Form()]) -> Any:
        return verdicts.give(request.state.moderator, seat, decision, labels_for(finding))

    @routes.post("/queue/withdraw")
    def withdraw(
        request: Request, seat: Field, decision: Field, reviewed_at: Annotated[AwareDatetime, Form()]
    ) -> None:
        verdicts.withdraw(request.state.moderator, seat, decision, reviewed_at)

    @routes.post("/queue/skip")
    def skip(seat: Field, decision: Field) -> None:
        queue.skip(seat, decision)

    @routes.post("/queue/unskip")
    def unskip(seat: Field, decision: Field) -> None:
        taken = queue.take(seat, decision)
        if not (taken and taken.waiting):
            raise Problem("no_longer_waiting", 409)

    @routes.post("/queue/release")
    def release(seat: Field) -> None:
        queue.release(seat)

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
    hate = flag.category or any(reason.startswith("hate_") for reason in flag.reasons)
    marks = driving_words(moderator, flag.text, "hate") if hate else []
    return marks or driving_words(moderator, flag.text, "offensive")
