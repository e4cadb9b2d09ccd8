"""`ghirbal calibrate`: a policy that meets a budget or a recall, and what it does to the platform's posts."""

import math
from dataclasses import dataclass, field

import pandas as pd

from ghirbal import GhirbalError, Moderator
from ghirbal.schema import LANGUAGES
from ghirbal_training.calibration.budget import LIKELY, fit_budget, is_forced, judge, per_1000
from ghirbal_training.calibration.figures import NO_AUDIT, abuse_of, figures_of
from ghirbal_training.calibration.policy_file import Changes, with_changes
from ghirbal_training.calibration.thresholds import (
    THIN,
    derive,
    least_share,
    posts_needed,
    remove_threshold,
)
from ghirbal_training.calibration.trial import Trial
from ghirbal_training.recipe import Targets
from ghirbal_training.scoring import moderate_posts

# A load that rests on fewer reviews than the first is refused. On the second, it is within a fifth.
_LEAST_REVIEWS, _ENOUGH_REVIEWS = 10, 100
_CERTAIN = 0.9
_REMOVING = ("offensive", "hate")


@dataclass
class Calibrated:
    """`rows` has the figures of each language that has posts, and of "all". One that no post shows is missing."""

    policy: str
    rows: pd.DataFrame
    notes: list[str] = field(default_factory=list)


def calibrate(
    trial: Trial, policy: str, target: Targets, *, labelled: pd.DataFrame, traffic: pd.DataFrame
) -> Calibrated:
    """`traffic` has `raw` and `weight`. Either table may be empty: sampled labels can stand for the traffic."""
    notes: list[str] = []
    sampled = labelled[~labelled.flags_only] if len(labelled) else labelled
    if traffic.empty and len(sampled):
        traffic = _as_traffic(sampled, target, notes)
    _check_enough(target, labelled, sampled, traffic)

    if len(labelled):
        # Copies of one text are one piece of evidence, however many verdicts a raid produced.
        labelled = labelled[labelled.text != ""].drop_duplicates("text", keep="last")
        scored = moderate_posts(trial.present, labelled)
        if not target.budget:
            policy = with_changes(
                policy, _for_recall(trial.present, scored[~scored.flags_only], target, notes)
            )
        policy = with_changes(policy, _for_removal(trial.present, scored, target, notes))

    before = judge(trial.present, traffic)
    if target.budget:
        base = policy
        changes, after = fit_budget(target.budget, traffic, lambda it: trial.under(with_changes(base, it)))
        policy = with_changes(base, changes)
    moderator = trial.under(policy)
    if not target.budget:
        after = judge(moderator, traffic)
    labelled = judge(moderator, labelled) if len(labelled) else labelled
    rows = _rows(after, labelled, target)

    summary = [
        f"For each 1,000 posts, {_count(after, 'review')} go to review and {_count(after, 'remove')} are removed. "
        f"Under the present policy: {_count(before, 'review')} and {_count(before, 'remove')}."
    ]
    if target.budget:
        summary += _costs(after, target.budget, moderator)
    if len(labelled) > 0 and labelled.flags_only.all():
        notes.append(f"No recall is given. {NO_AUDIT} Set audit_rate.")
    elif len(labelled) and (caught := figures_of(labelled).hate_recall) is not None and caught < 0.5:
        notes.append(
            f"This policy catches only {caught:.0%} of the hate. Raise the budget, or adapt the model."
        )
    return Calibrated(policy, rows, summary + notes + _where_removal_is_off(moderator, after))


def _count(posts: pd.DataFrame, action: str) -> str:
    return f"{per_1000(posts.action == action, posts):.1f}"


def _as_traffic(sampled: pd.DataFrame, target: Targets, notes: list[str]) -> pd.DataFrame:
    known = sampled[abuse_of(sampled).notna()]
    if known.empty:
        return sampled
    abuse = abuse_of(known) == 1
    found = per_1000(abuse, known) / 1000
    if "prevalence" not in target.model_fields_set:
        notes.append(
            f"The load is that of the labelled posts, of which {found:.1%} are abusive. "
            "If real traffic differs, give some of it as well, or --prevalence."
        )
        return sampled
    if not 0 < found < 1:
        raise GhirbalError("--prevalence needs both abusive and harmless posts among the labelled ones.")
    notes.append(f"The load is that of the labelled posts, weighted to {target.prevalence:.1%} abuse.")
    factors = {True: target.prevalence / found, False: (1 - target.prevalence) / (1 - found)}
    return known.assign(weight=known.weight * abuse.map(factors))


def _check_enough(
    target: Targets, labelled: pd.DataFrame, sampled: pd.DataFrame, traffic: pd.DataFrame
) -> None:
    if not target.budget and sampled.empty:
        recall, kind = (target.recall, "hateful") if target.recall else (target.offence_recall, "offensive")
        needed = posts_needed(recall or 0, target.confidence)
        cause = f"{NO_AUDIT} Set audit_rate." if len(labelled) else "These posts have no labels."
        raise GhirbalError(
            f"{cause} A recall of {recall:.0%} needs at least {needed} {kind} posts if every post is labelled, and "
            f"{10 * needed:,} if 1 allowed post in 10 is audited. A --budget needs only plain traffic."
        )
    if target.budget and traffic.empty:
        cause = NO_AUDIT if len(labelled) else "There are no posts."
        raise GhirbalError(
            f"{cause} A budget needs plain traffic: a file of posts, or --since for the topic."
        )
    if target.budget and (least := math.ceil(1000 * _LEAST_REVIEWS / target.budget)) > len(traffic):
        raise GhirbalError(
            f"{len(traffic):,} posts are too few for a budget of {target.budget:g} in 1,000. "
            f"Give at least {least - len(traffic):,} more; they need no labels."
        )


def _for_recall(moderator: Moderator, scored: pd.DataFrame, target: Targets, notes: list[str]) -> Changes:
    changes: Changes = {}
    refusals = []
    for manifest in moderator.manifests:
        rows = scored[(scored.model == manifest.tag) & scored.language.isin(LANGUAGES)]
        if rows.empty:
            continue
        try:
            outcomes = derive(rows, dict.fromkeys(rows.language.unique(), target), manifest)
        except GhirbalError as error:
            refusals.append(f"{manifest.tag}: {error}")
            continue
        changes[manifest.tag] = {
            language: {head: {"review": outcome.thresholds[head].review} for head in _REMOVING}
            for language, outcome in outcomes.items()
        }
        if len(outcomes) > 1 and (pooled := [name for name, each in outcomes.items() if each.pooled]):
            notes.append(
                f"Pooled with the others, for having under {THIN} hateful posts: {', '.join(pooled)}."
            )
    if not changes:
        raise GhirbalError(" ".join(refusals) or "No post is in a supported language.")
    notes += [f"A model keeps its thresholds. {refusal}" for refusal in refusals]
    return changes


def _for_removal(moderator: Moderator, scored: pd.DataFrame, target: Targets, notes: list[str]) -> Changes:
    """Where the labels cannot vouch for removal it stays as it is, unless a limit was asked for outright."""
    asked = "wrongly_removed" in target.model_fields_set
    manifests = {manifest.tag: manifest for manifest in moderator.manifests}
    changes: Changes = {}
    unsupported = []
    for (tag, language), rows in scored[scored.language.isin(LANGUAGES)].groupby(["model", "language"]):
        rows = rows.assign(offensive=rows.offensive.mask(rows.hate == 1, 1))
        # In `und` are the words of links and names, which nobody means to remove for.
        remove = remove_threshold(rows, None, target) if language != "und" else None
        if remove is None and language != "und":
            unsupported.append(f"{language} ({_lacking(rows, target)})")
        if remove is not None or asked:
            present = moderator.policy.thresholds_for(manifests[tag], language)
            changes.setdefault(tag, {})[language] = {
                head: {"remove": "off" if remove is None else max(remove, present[head].label)}
                for head in _REMOVING
            }
    if unsupported:
        outcome = "is turned off" if asked else "stays as it was"
        notes.append(f"Removal {outcome} where the labels cannot vouch for it: {'; '.join(unsupported)}.")
    return changes


def _lacking(rows: pd.DataFrame, target: Targets) -> str:
    offensive = int((rows.offensive == 1).sum())
    harmless = posts_needed(1 - target.wrongly_removed, target.confidence) - (len(rows) - offensive)
    more = {"harmless": harmless, "offensive": THIN - offensive}
    needed = " and ".join(f"{count:,} more {kind}" for kind, count in more.items() if count > 0)
    return f"needs {needed} posts" if needed else "no threshold is shown to spare enough harmless posts"


def _rows(traffic: pd.DataFrame, labelled: pd.DataFrame, target: Targets) -> pd.DataFrame:
    """Precision depends on how common abuse is, so it is that of the traffic where the traffic has labels."""
    rows = {}
    for name in ("all", *LANGUAGES):
        posts = traffic if name == "all" else traffic[traffic.language == name]
        row: dict[str, float] = {}
        if len(posts):
            row["posts"] = len(posts)
            row |= {action: per_1000(posts.action == action, posts) for action in ("review", "remove")}
        if len(labelled):
            own = labelled if name == "all" else labelled[labelled.language == name]
            own = own[~own.flags_only]
            for kind, abusive in (("hate", own[own.hate == 1]), ("offence", own[own.offensive == 1])):
                if len(abusive):
                    caught = abusive.action != "allow"
                    row[kind] = per_1000(caught, abusive) / 1000
                    row[f"least_{kind}"] = least_share(
                        caught, abusive.weight, target.confidence, own.weight.max()
                    )
            if (precision := figures_of(posts if "hate" in posts else own).precision) is not None:
                row["precision"] = precision
        if row:
            rows[name] = row
    return pd.DataFrame.from_dict(rows, orient="index")


def _costs(posts: pd.DataFrame, budget: float, moderator: Moderator) -> list[str]:
    """What takes the budget whatever the cut, and what the cut lets through."""
    reviewed, notes = posts.action == "review", []

    scores = pd.DataFrame([decision.scores or {} for decision in posts.decision], posts.index)
    hateful = posts.decision.map(lambda decision: bool(decision.labels and decision.labels.hate))
    for name in dict.fromkeys(head for each in moderator.manifests for head in each.graver_than_hate):
        cost = per_1000(reviewed & (scores[name] >= LIKELY), posts) if name in scores else 0
        notes.append(f"A likely {name} is never cut. Such posts take {cost:.1f} of the reviews.")
    if (forced := is_forced(posts)).any():
        notes.append(
            f"Terms, rules, withheld removals and posts that no model can read take {per_1000(forced, posts):.1f}."
        )
    if (load := per_1000(reviewed, posts)) > 1.1 * budget:
        notes.append(f"The budget of {budget:g} cannot be met: {load:.1f} is the nearest.")
    if (
        "offensive" in scores
        and (certain := (scores.offensive >= _CERTAIN) & (posts.action == "allow")).any()
    ):
        notes.append(
            f"{per_1000(certain, posts):.1f} posts in 1,000 are allowed though they score {_CERTAIN} or more."
        )
    if (missed := posts.action[hateful] == "allow").any():
        share = per_1000(missed, posts[hateful]) / 1000
        notes.append(f"Of the posts that the model labels hate, {share:.0%} are allowed at this budget.")
    if reviewed.sum() < _ENOUGH_REVIEWS and (wanted := 1000 * _ENOUGH_REVIEWS / budget) > len(posts):
        notes.append(
            f"This load rests on {reviewed.sum()} reviews, so it is rough. {wanted:,.0f} posts would be enough."
        )
    return notes


def _where_removal_is_off(moderator: Moderator, posts: pd.DataFrame) -> list[str]:
    manifests = {manifest.tag: manifest for manifest in moderator.manifests}
    off = {
        language
        for tag, language in set(zip(posts.model, posts.language, strict=True))
        if language in LANGUAGES
        and all(
            each.remove is None for each in moderator.policy.thresholds_for(manifests[tag], language).values()
        )
    }
    return [f"No score removes a post in: {', '.join(sorted(off))}."] if off else []
