"""Posts in, decisions out. Every interface calls this."""

import hashlib
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from pydantic import ValidationError

from ghirbal.errors import GhirbalError, describe_invalid
from ghirbal.models.format.folder import IDENTIFIER, read_linear
from ghirbal.models.format.manifest import Manifest
from ghirbal.models.scorer import Scorer
from ghirbal.pipeline.decide import Assessor, Finding
from ghirbal.pipeline.policy import Policy, strictest
from ghirbal.pipeline.prepare import Case, add_windows, open_case
from ghirbal.pipeline.route import Reading, Router
from ghirbal.schema import SCHEMA_VERSION, Action, Decision, Post, Reason, timestamp
from ghirbal.settings import Settings, read_toml

# Bounds the memory of a call, however many posts it is given.
_BATCH_CHARS = 400_000


class Moderator:
    """`scorers` supplies ready scorers by the model names in the routes; others are built from the settings."""

    def __init__(
        self, settings: Settings | None = None, *, scorers: Mapping[str, Scorer] | None = None
    ) -> None:
        self.settings = settings or Settings.load()
        self.policy = load_policy(self.settings.policy)
        self._identifier = read_linear(IDENTIFIER)["languages"]
        self._router = Router(self.settings, scorers or {})
        self._assessor = Assessor(self.policy)

    @property
    def manifests(self) -> list[Manifest]:
        return [scorer.manifest for scorer in self._router.scorers.values()]

    def check_models(self) -> None:
        """Raises ModelUnavailableError unless every route's model can score a text."""
        self._router.check()

    def moderate(self, posts: Iterable[Post | str]) -> list[Decision]:
        """One decision for each post, in order. Raises ModelUnavailableError rather than guess."""
        if isinstance(posts, str):
            raise TypeError("moderate() takes a list of posts; put a single text in one: moderate([text])")
        decisions: list[Decision] = []
        for cases in self._batches(posts):
            add_windows(cases, self._identifier)
            readings = self._router.read(
                list(dict.fromkeys(window for case in cases for window in case.windows))
            )
            now = timestamp(time.time())
            for case in cases:
                found = [reading for window in case.windows for reading in readings[window]]
                decisions.append(self._decide(case, found, len(decisions) + 1, now))
        return decisions

    def _batches(self, posts: Iterable[Post | str]) -> Iterator[list[Case]]:
        cases, size, limit = [], 0, self.settings.max_text_chars
        for post in posts:
            cases.append(case := open_case(post if isinstance(post, Post) else Post(post), limit))
            size += len(case.text) + len(case.aside)
            if size > _BATCH_CHARS:
                yield cases
                cases, size = [], 0
        yield cases

    def _decide(self, case: Case, readings: list[Reading | None], place: int, now: str) -> Decision:
        post, source = case.post, case.post.source
        findings = [self._assessor.assess(reading, case.length) for reading in readings if reading]
        worst = max(findings, key=Finding.severity, default=None)
        action: Action = worst.action if worst else "allow"
        action, reasons = self.policy.apply_terms(action, f"{case.text} | {case.aside}")
        doubts = self._doubts(case, len(findings) < len(readings))
        if doubts and doubts != ["no_text"]:
            action = strictest(action, "review")

        manifest = worst.reading.manifest if worst else self._router.manifest_for("und")
        position = f"{source.topic}:{source.partition}:{source.offset}" if source else str(place)
        post_id = position if post.id is None else str(post.id)
        identity = f"{post_id!r} {source} {manifest.fingerprint} {self.policy.digest} {post.text}"
        return Decision(
            SCHEMA_VERSION,
            hashlib.sha256(identity.encode(errors="surrogatepass")).hexdigest()[:32],
            post_id,
            action,
            (worst.reasons if worst else []) + reasons + doubts,
            case.language,
            worst.labels if worst else None,
            worst.scores if worst else None,
            manifest.tag,
            self.policy.tag,
            now,
            source,
            worst.limits if worst and action != "allow" else None,
            worst.aspects() if worst else None,
        )

    def _doubts(self, case: Case, failed: bool) -> list[Reason]:
        """Why no model can be said to have read the whole post."""
        doubts: list[Reason] = [case.unscored] if case.unscored else []
        if failed:
            doubts.append("model_failed")
        if case.foreign and self.policy.unsupported_language == "review":
            doubts.append("unsupported_language")
        return doubts


def load_policy(path: Path | None) -> Policy:
    if path is None:
        return Policy()
    try:
        return Policy.model_validate({"name": path.stem} | read_toml(path))
    except ValidationError as error:
        raise GhirbalError(f"Bad policy {path}: {describe_invalid(error)}") from None
