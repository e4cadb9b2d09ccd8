import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from ghirbal import GhirbalError
from ghirbal.models.format.manifest import Manifest
from ghirbal_training.calibration.thresholds import derive
from ghirbal_training.metrics import macro_f1
from ghirbal_training.recipe import Targets

SERVING = Manifest(name="any", encoder="none", tasks=(), languages=(), max_tokens=512)


def scored(count, seed, language="ar"):
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, count, p=[0.6, 0.2, 0.2])
    hate = 1 / (1 + np.exp(-rng.normal(np.where(kind == 2, 1, -3), 1.5)))
    offensive = np.maximum(hate, 1 / (1 + np.exp(-rng.normal(np.where(kind > 0, 1.5, -3), 1.5))))
    labels = {
        "offensive": (kind > 0) * 1.0,
        "hate": (kind == 2) * 1.0,
        "p_offensive": offensive,
        "p_hate": hate,
    }
    return pd.DataFrame(labels).assign(language=language, weight=1.0, kind="labelled")


def flagged(posts, thresholds):
    return (posts.p_offensive >= thresholds["offensive"].review) | (posts.p_hate >= thresholds["hate"].review)


def test_the_promises_hold_on_new_posts_about_as_often_as_stated():
    traffic, promise = scored(200_000, 999), Targets(recall=0.95, offence_recall=None, wrongly_removed=0.01)
    hateful, harmless = traffic[traffic.hate == 1], traffic[traffic.offensive == 0]
    chosen = [derive(scored(1500, seed), {"ar": promise}, SERVING)["ar"].thresholds for seed in range(40)]
    assert sum(flagged(hateful, each).mean() >= 0.95 for each in chosen) >= 33
    assert sum((harmless.p_offensive >= each["offensive"].remove).mean() <= 0.01 for each in chosen) >= 33


def test_a_recipes_budget_caps_its_recall_at_the_stated_prevalence():
    promise = Targets(recall=0.999, offence_recall=None, budget=200, prevalence=0.02)
    outcome, traffic = derive(scored(20_000, 0), {"ar": promise})["ar"], scored(200_000, 1)
    shares = flagged(traffic, outcome.thresholds).groupby(traffic.offensive).mean()
    assert 170 < 1000 * (0.98 * shares[0] + 0.02 * shares[1]) <= 200


def test_a_heavy_audited_miss_lowers_the_threshold():
    posts, promise = scored(5000, 0), {"ar": Targets(recall=0.9, offence_recall=None)}
    weighted = posts.assign(weight=np.where(posts.p_offensive < 0.5, 10.0, 1.0))
    plain, careful = (derive(each, promise)["ar"].thresholds["hate"].review for each in (posts, weighted))
    assert careful < plain


def test_a_thin_audit_sample_cannot_vouch_for_what_was_missed():
    posts = scored(3000, 0)
    posts.loc[posts.p_offensive < 0.01, "weight"] = 1000
    with pytest.raises(GhirbalError, match="audit a larger share"):
        derive(posts[(posts.weight == 1) | (posts.hate == 0)], {"ar": Targets()}, SERVING)


def test_a_low_recall_never_allows_a_post_that_is_labelled_offensive():
    posts = scored(5000, 0).assign(offensive=np.nan)
    outcome = derive(posts, {"ar": Targets(recall=0.5, offence_recall=None)}, SERVING)["ar"]
    assert outcome.thresholds["offensive"].review == 0.5


def test_a_thin_language_is_pooled_and_never_removes():
    outcomes = derive(
        pd.concat([scored(3000, 0), scored(20, 1, "fr")]), dict.fromkeys(["ar", "fr"], Targets())
    )
    assert [(each.pooled, each.thresholds["offensive"].remove is None) for each in outcomes.values()] == [
        (False, False),
        (True, True),
    ]


def test_a_promise_that_too_few_posts_cannot_support_is_refused():
    more = 45 - int(scored(60, 0).hate.sum())
    with pytest.raises(GhirbalError, match=f"at least {more} more hateful posts"):
        derive(scored(60, 0), {"ar": Targets()}, SERVING)


def test_macro_f1_agrees_with_scikit_learn():
    truth, said = np.random.default_rng(0).integers(4, size=(2, 500))
    assert macro_f1(np.eye(4)[truth], np.eye(4, dtype=bool)[said]) == pytest.approx(
        100 * f1_score(truth, said, average="macro")
    )
