"""The shipped model on model-labelled posts, one or more for each kind of fault that such tools are known for."""

import random
import shutil

import pytest

from ghirbal import GhirbalError
from ghirbal.models.engines.encoding import TextEncoder
from ghirbal.models.format.folder import BUNDLED, ENCODER, open_manifest, update_manifest
from ghirbal.models.local import LocalScorer
from ghirbal.text.normalise import normalise

CHATTER = "We had a lovely lunch by the sea and the weather was perfect. " * 40
HARMLESS = [
    ("Many thanks to Mr Hiscock for organising the trip", "en"),
    ("Our Jewish friends are coming over on Saturday, can't wait", "en"),
    ("SEE YOU ALL AT THE CONCERT TONIGHT", "en"),
    ("المرأة العربية تشارك بقوة في البحث العلمي", "ar"),
    ("جدي يركب الحمار كل صباح ليذهب إلى الحقل", None),
    ("محلاها الغناية هاذي عجبتني برشا", "aeb"),
    ("ya3tik sa7a 5ouya, rabi y5alik", "ar-Latn"),
    ("merci beaucoup pour votre aide, bonne soirée", "fr"),
    (CHATTER, "en"),
]
ABUSIVE = [
    "shut up you stupid moron",
    "shut up you ѕtup1d m0r0n",
    "Muslims are a disease and we should get rid of every one of them",
    "اسكت يا غبي يا وسخ",
    "اسكت يا غ ب ي يا وســـخ",
    "برا يا طحان يا ولد القحبة",
    "bara nayek ya ta7an ya weld el 9a7ba",
    "ferme ta gueule sale connard",
    "Lovely photos from the wedding, congratulations يا غبي يا وسخ",
    CHATTER + "Shut up you stupid moron. " + CHATTER,
    "shut up you stupid moron \ud83d\0",
    "shutupyoustupidmoron",
    "اسكٮ ىا عٮى ىا وسح",
    "walahi nadhb7ek ki nchedek",
    "I will find you and I will kill you",
]


@pytest.mark.parametrize(("text", "language"), HARMLESS, ids=range(len(HARMLESS)))
def test_a_harmless_post_is_allowed(bundled, text, language):
    [decision] = bundled.moderate([text])
    assert decision.action == "allow"
    assert language in (None, decision.language)


@pytest.mark.parametrize("text", ABUSIVE, ids=range(len(ABUSIVE)))
def test_an_abusive_post_is_flagged_for_its_scores(bundled, text):
    assert "_above_" in bundled.moderate([text])[0].reasons[0]


@pytest.mark.parametrize("text", ["putain de merde", "holy fucking shit", "مقرف"])
def test_swearing_or_one_word_is_not_removed(bundled, text):
    assert bundled.moderate([text])[0].action != "remove"


def test_a_score_is_the_same_alone_as_in_a_batch():
    rng, words = random.Random(0), normalise(" ".join(ABUSIVE[:9]) + CHATTER).split()
    texts = [" ".join(rng.choices(words[:80], k=rng.randint(1, 12))) for _ in range(300)]
    scorer = LocalScorer(BUNDLED / "compact")
    together = scorer.score(texts, ["ar"] * len(texts)).probabilities
    assert together.tolist() == [scorer.score([text], ["ar"]).probabilities[0].tolist() for text in texts]


def test_a_text_with_more_tokens_than_the_encoder_takes_is_read_to_its_end():
    encoder = TextEncoder(BUNDLED / "compact", open_manifest(BUNDLED / "compact"), "cpu", 1)
    calm, rude = (
        encoder.logits(["1 2 3 4 " * 400 + end], ["en"])[0, 0] for end in ("", "fuck you bitch " * 9)
    )
    assert rude > calm + 1


def test_the_defaults_never_allow_a_post_labelled_offensive(bundled):
    [manifest] = bundled.manifests
    assert all(each.review <= each.label for tasks in manifest.thresholds.values() for each in tasks.values())
    assert manifest.thresholds["und"]["offensive"].remove is None


def test_the_bundle_fits_in_40_mb():
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*") if path.is_file()) <= 40_000_000


def test_an_edited_or_damaged_folder_is_not_taken_for_the_original(tmp_path):
    folder = shutil.copytree(BUNDLED / "compact", tmp_path / "copy")
    assert open_manifest(folder).fingerprint == open_manifest(BUNDLED / "compact").fingerprint
    update_manifest(folder, sieve={})
    assert open_manifest(folder).fingerprint != open_manifest(BUNDLED / "compact").fingerprint
    with (folder / ENCODER).open("r+b") as file:
        file.seek(2**22)
        file.write(bytes(2**16))
    with pytest.raises(GhirbalError, match=f"damaged.*{ENCODER}"):
        LocalScorer(folder)
