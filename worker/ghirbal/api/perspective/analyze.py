"""From one of Perspective's requests to its answer."""

from collections.abc import Mapping
from typing import Any

from ghirbal import schema
from ghirbal.api.perspective.attributes import Attribute, attribute_named, trained_scores
from ghirbal.api.perspective.messages import AnalyzeCommentRequest, invalid
from ghirbal.api.perspective.sentences import Span, sentences, utf16_length
from ghirbal.api.refusal import Refusal
from ghirbal.api.scoring import Moderate
from ghirbal.models.format.manifest import ROOT
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import LANGUAGES, Decision, Post
from ghirbal.text.windows import WINDOW_CHARS, windows

_MAX_SPANS = 256
_SUPPORTED = {language.partition("-")[0] for language in LANGUAGES} - {"und"}

Scores = Mapping[str, float]


def analyze(request: AnalyzeCommentRequest, moderator: Moderator, moderate: Moderate) -> dict[str, Any]:
    text = request.comment.text if request.comment else None
    if not text or text.isspace():
        raise invalid("Comment must be non-empty.", "COMMENT_EMPTY")
    wanted = _wanted(request)

    (decision,) = moderate([Post(text)])
    manifests = {manifest.tag: manifest for manifest in moderator.manifests}
    # With no language to detect, a bare link is no error: it has no words that could be abuse.
    if request.languages and "no_text" in decision.reasons:
        heads = [head.name for head in manifests[decision.model].heads if head.kind == "binary"]
        decision.scores = schema.Scores(dict.fromkeys(heads, 0.0))
    _refuse_unscored(decision, moderator.settings.max_text_chars)

    def scores_of(each: Decision) -> dict[str, float]:
        return trained_scores(each.scores or {}, manifests.get(each.model))

    summary = scores_of(decision) if _in_a_known_language(request, decision) else {}
    # A decision has the scores of its worst passage, and another passage may hold another kind of abuse.
    if summary and len(text) > WINDOW_CHARS and _is_abusive(decision):
        for passage in map(scores_of, moderate([Post(each) for each in windows(text)])):
            summary = {
                head: max(it, min(passage.get(head, 0), summary[ROOT])) for head, it in summary.items()
            }

    spans: dict[Span, Scores] = {Span(text, 0, utf16_length(text)): summary}
    if request.span_annotations and len(parts := sentences(text, _MAX_SPANS)) > 1:
        spans = dict(zip(parts, map(scores_of, moderate([Post(each.text) for each in parts])), strict=True))

    # Perspective's clients know Tunisian as Arabic.
    detected = ["ar" if decision.language == "aeb" else decision.language]
    found = {}
    for name, (attribute, threshold) in wanted.items():
        if attribute.score(summary) is None:
            if not request.drop_unsupported_attributes:
                raise _unsupported(name, attribute, summary, request.languages, detected)
        elif scores := _attribute_scores(attribute, threshold, summary, spans):
            found[name] = scores
    answer = {
        "attributeScores": found,
        "languages": request.languages or detected,
        "detectedLanguages": detected,
    }
    return answer | ({"clientToken": request.client_token} if request.client_token else {})


def _wanted(request: AnalyzeCommentRequest) -> dict[str, tuple[Attribute, float]]:
    """Each attribute, and the least score of it to report."""
    if not request.requested_attributes:
        raise invalid("Missing requested_attributes", "NO_REQUESTED_ATTRIBUTES")
    wanted = {}
    for name, parameters in request.requested_attributes.items():
        if not (attribute := attribute_named(name)):
            raise invalid(f"Unknown requested attribute: {name}")
        wanted[name] = attribute, (parameters.score_threshold if parameters else None) or 0
    return wanted


def _refuse_unscored(decision: Decision, max_chars: int) -> None:
    if "text_too_long" in decision.reasons:
        raise invalid(f"Comment text too long. The limit is {max_chars:,} characters.", "COMMENT_TOO_LONG")
    if "model_failed" in decision.reasons:
        raise Refusal(500, "The model failed on this comment.")
    if decision.scores is None or ("unreadable_text" in decision.reasons and not _is_abusive(decision)):
        raise invalid("Unable to detect language: there are no words to read.", "LANGUAGE_DETECTION_FAILED")


def _in_a_known_language(request: AnalyzeCommentRequest, decision: Decision) -> bool:
    if not request.languages:
        return decision.language in LANGUAGES
    named = {language.lower().replace("_", "-").partition("-")[0] for language in request.languages}
    # Coral publishes a comment that gets an error, so foreign words must not hide abuse that was found.
    return bool(named & _SUPPORTED) and (decision.language in LANGUAGES or _is_abusive(decision))


def _is_abusive(decision: Decision) -> bool:
    return bool(decision.labels and decision.labels[ROOT])


def _attribute_scores(
    attribute: Attribute, threshold: float, summary: Scores, spans: Mapping[Span, Scores]
) -> dict[str, Any]:
    def score(scores: Scores) -> dict[str, Any] | None:
        value = attribute.score(scores)
        return None if value is None or value < threshold else {"value": value, "type": "PROBABILITY"}

    span_scores = [
        {"begin": span.begin, "end": span.end, "score": found}
        for span, scores in spans.items()
        if (found := score(scores))
    ]
    fields = {"spanScores": span_scores, "summaryScore": score(summary)}
    return {name: value for name, value in fields.items() if value}


def _unsupported(
    name: str, attribute: Attribute, summary: Scores, requested: list[str] | None, detected: list[str]
) -> Refusal:
    message = f"Attribute {name} does not support request languages: {', '.join(requested or detected)}"
    if summary:
        lacking = [head for head in attribute.heads if head not in summary]
        message += f" (the model has no head for {', '.join(lacking)})"
    elif requested:
        message += f" (detected: {detected[0]})"
    about = {"detectedLanguages": detected, "attribute": name}
    return invalid(
        message,
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        languageNotSupportedByAttributeError=about | ({"requestedLanguages": requested} if requested else {}),
    )
