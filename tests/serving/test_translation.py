import json
import os
import shutil
import subprocess
import sys

import pytest
import sentencepiece
import torch
from transformers import MarianConfig, MarianMTModel, MarianTokenizer

from ghirbal import GhirbalError, Moderator, Settings
from ghirbal.models.connect import connect_scorer, connect_translator
from ghirbal.models.translation import LocalTranslator

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")


@pytest.fixture(scope="module")
def french(tmp_path_factory):
    folder = tmp_path_factory.mktemp("translators") / "en-fr/1"
    command = [
        "translator",
        "google-t5/t5-small",
        "--out",
        folder,
        "--prefix",
        "translate English to French: ",
    ]
    done = subprocess.run([sys.executable, "-m", "ghirbal", *command], capture_output=True, text=True)
    if "Cannot load" in done.stderr and "connect" in done.stderr:
        pytest.skip("google-t5/t5-small is not in the cache, and the hub cannot be reached")
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def served(workshop, french):
    (workshop.server.repository / "en-fr").symlink_to(french.parent)
    workshop.client.load_model("en-fr")
    return workshop.settings


@pytest.fixture(scope="module", params=["in-process", "triton"])
def translator(request, french):
    in_process = Settings(model_repository=french.parents[1])
    return connect_translator(
        "en-fr", request.getfixturevalue("served") if request.param == "triton" else in_process
    )


@pytest.fixture
def babbler(tmp_path):
    """A Marian model with random weights, which stops only when it is forced to."""
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["one two three"]), model_prefix=tmp_path / "pieces", model_type="word",
        vocab_size=6, minloglevel=2,
    )  # fmt: skip
    words = ["</s>", "<unk>", "▁one", "▁two", "▁three", "<pad>"]
    (tmp_path / "words.json").write_text(json.dumps({word: index for index, word in enumerate(words)}))
    pieces, folder = str(tmp_path / "pieces.model"), tmp_path / "babbler"
    MarianTokenizer(pieces, pieces, str(tmp_path / "words.json")).save_pretrained(folder)
    sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 8}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    network = MarianMTModel(
        MarianConfig(vocab_size=6, d_model=8, pad_token_id=5, decoder_start_token_id=5, **sizes)
    )
    network.final_logits_bias[0, 2] = 100
    network.save_pretrained(folder)
    return folder


def test_texts_are_translated_in_order(translator):
    assert translator.translate([]) == []
    cat, empty, house = translator.translate(["The cat is black.", " ", "The house is big."])
    assert ("chat" in cat, empty, "maison" in house) == (True, "", True)


def test_the_end_of_a_text_past_the_models_limit_is_translated_too(translator):
    (translation,) = translator.translate(["Thank you. " * 200 + "The cat is black."])
    assert translation.count("erci") == 200
    assert "chat" in translation


def test_words_that_a_marian_model_never_finishes_stay_and_none_is_cut(babbler):
    text = "one two three " * 50 + "two" * 2000
    assert LocalTranslator(babbler).translate([text, "three"]) == [text, "three"]


def test_a_torch_weights_file_is_read_only_if_it_holds_nothing_but_tensors(babbler, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    weights = MarianMTModel.from_pretrained(babbler).state_dict()
    (babbler / "model.safetensors").unlink()
    torch.save(weights, babbler / "pytorch_model.bin")
    LocalTranslator(babbler).save(tmp_path / "saved")
    assert LocalTranslator(tmp_path / "saved").translate(["three"]) == ["three"]

    torch.save({**weights, "trap": Trap()}, babbler / "pytorch_model.bin")
    with pytest.raises(GhirbalError, match="more than tensors"):
        LocalTranslator(babbler)
    assert not (tmp_path / "sprung").exists()


def test_whoever_can_read_a_translators_card_can_read_its_weights(french):
    assert (french / "model.safetensors").stat().st_mode == (french / "translator.json").stat().st_mode


def test_a_translator_that_cannot_start_is_loaded_and_says_why(workshop, french):
    folder = workshop.server.repository / "weightless"
    shutil.copytree(french.parent, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    workshop.client.load_model("weightless")
    with pytest.raises(GhirbalError, match="could not start: Cannot load"):
        connect_translator("weightless", workshop.settings).translate(["hello"])


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_required_gpu_is_not_replaced_by_the_cpu(babbler):
    with pytest.raises(GhirbalError, match="finds no GPU"):
        LocalTranslator(babbler, device="cuda")


def test_a_missing_translator_names_the_command_that_fetches_it(workshop):
    for settings in (Settings(), workshop.settings):
        with pytest.raises(GhirbalError, match="ghirbal translator HUB_NAME --out triton_repo/ar-en/1"):
            connect_translator("ar-en", settings).translate(["hello"])


def test_a_translator_and_a_scorer_do_not_pass_for_each_other(served, triton):
    with pytest.raises(GhirbalError, match="no model 'en-fr'"):
        connect_scorer("en-fr", served).score([], [])
    with pytest.raises(GhirbalError, match="no translator 'compact'"):
        connect_translator("compact", Settings(triton_url=triton.address)).translate(["hello"])


def test_a_translation_through_triton_raises_a_post_to_review_and_no_further(workshop, served):
    workshop.serve("lenient", shift=-30)
    workshop.serve("harsh", shift=30)

    def decide(**route):
        routes = {"arabic": "lenient", "tunisian": "lenient", "multilingual": {"model": "lenient", **route}}
        moderator = Moderator(Settings(**served.model_dump() | {"routes": routes}))
        return moderator.moderate(["You are a stupid idiot and I hate you."])[0]

    assert decide().action == "allow"
    translated = decide(translation={"translator": "en-fr", "language": "fr", "model": "harsh"})
    assert (translated.action, translated.reasons) == ("review", ["translation_above_review"])
