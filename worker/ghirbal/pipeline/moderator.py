"""Posts in, decisions out. Every interface calls this."""

import hashlib
import time
from collections.abc import Iterable, Mapping

from ghirbal.models.format.folder import IDENTIFIER, read_linear
from ghirbal.models.format.manifest import Manifest
from ghirbal.models.scorer import Scorer
from ghirbal.pipeline.batches import batches
from ghirbal.pipeline.decide import Decider, Predictions, priority_of
from ghirbal.pipeline.policy import load_policy
from ghirbal.pipeline.prepare import PreparedPost, normalise_post, prepare, with_spellings
from ghirbal.pipeline.route import Router
from ghirbal.pipeline.shortlist import shortlisted
from ghirbal.schema import SCHEMA_VERSION, Decision, Post, timestamp
from ghirbal.settings import Settings


class Moderator:
    """`scorers` supplies ready scorers by the model names in the routes; others are built from the settings."""

    def __init__(
        self, settings: Settings | None = None, *, scorers: Mapping[str, Scorer] | None = None
    ) -> None:
        self.settings = settings or Settings.load()
        self.policy = load_policy(self.settings.policy)
        self._identifier = read_linear(IDENTIFIER)["languages"]
        self._router = Router(self.settings, scorers or {})
        self._decider = Decider(self.policy)
        if not self.settings.triton_url:
            self._check_policy()

    @property
    def manifests(self) -> list[Manifest]:
        return [scorer.manifest for scorer in self._router.scorers.values()]

    def check_models(self) -> None:
        """Raises ModelUnavailableError unless every route's model can score a text."""
        self._router.check()
        self._check_policy()

    def moderate(self, posts: Iterable[Post | str], *, always_thresholds: bool = False) -> list[Decision]:
        """One decision for each post, in order. Raises ModelUnavailableError rather than guess."""
        if isinstance(posts, str):
            raise TypeError("moderate() takes a list of posts; put a single text in one: moderate([text])")
        max_chars = self.settings.max_text_chars
        normalised = (
            normalise_post(post if isinstance(post, Post) else Post(post), max_chars) for post in posts
        )
        decisions: list[Decision] = []
        for batch in batches(normalised, chars=lambda post: len(post.text) + len(post.stripped)):
            prepared = prepare(batch, self._identifier, self.policy.matchers.get("allow"))
            if self._router.wants_spellings():
                prepared = list(map(with_spellings, prepared))
            prepared = [shortlisted(post, self._router) for post in prepared]
            predictions = self._router.predict(
                list(dict.fromkeys(each for post in prepared for each in post.windows))
            )
            now = timestamp(time.time())
            for post in prepared:
                decisions.append(
                    self._decision(post, predictions, len(decisions) + 1, now, always_thresholds)
                )
        return decisions

    def _check_policy(self) -> None:
        for manifest in self.manifests:
            self._decider.rules_for(manifest)

    def _decision(
        self, prepared: PreparedPost, predictions: Predictions, number: int, now: str, always_thresholds: bool
    ) -> Decision:
        post = prepared.normalised.post
        action, reasons, worst = self._decider.decide(prepared, predictions)
        manifest = worst.prediction.manifest if worst else self._router.manifest_for("und")
        source = post.source
        position = source.position if source else str(number)
        post_id = position if post.id is None else str(post.id)
        return Decision(
            schema_version=SCHEMA_VERSION,
            decision_id=decision_id(post_id, post, manifest.fingerprint, self.policy.digest),
            post_id=post_id,
            action=action,
            reasons=reasons,
            language=prepared.language,
            labels=worst.labels if worst else None,
            scores=worst.scores if worst else None,
            model=manifest.tag,
            policy=self.policy.tag,
            decided_at=now,
            source=source,
            thresholds=worst.limits if worst and (always_thresholds or action != "allow") else None,
            aspects=worst.aspects() if worst else None,
            _priority=priority_of(worst, reasons),
        )


def decision_id(post_id: str, post: Post, model_fingerprint: str, policy_digest: str) -> str:
    """Readers drop repeats by this id, so its spelling must not change between releases."""
    source = post.source
    place = source and (
        f"Source(topic={source.topic!r}, partition={source.partition}, offset={source.offset}, "
        f"timestamp={source.timestamp!r})"
    )
    # Encoded apart, since a joined copy of a very long text could take over 100 MB.
    parts = (f"{post_id!r} {place} {model_fingerprint} {policy_digest}", str(post.text))
    return hashlib.sha256(b" ".join([part.encode(errors="surrogatepass") for part in parts])).hexdigest()[:32]
