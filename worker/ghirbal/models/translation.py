"""Translation by a sequence-to-sequence model, such as Marian. torch is imported only when one is loaded."""

import re
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ghirbal.errors import GhirbalError, ScoringError, describe_invalid

TRANSLATOR = "translator.json"
MAX_SOURCE_TOKENS = 128
BATCH_SENTENCES = 32

# These models learn from single sentences, and tend to drop all but one when given several.
_SENTENCE_END = re.compile(r"(?<=[.!?؟])\s|\n")


class TranslatorCard(BaseModel, extra="forbid", frozen=True):
    format_version: Literal[1] = 1
    source: str
    prefix: str = ""


class LocalTranslator:
    """`model` is a folder or a name on the hub. `prefix` goes before each sentence, as some models need."""

    def __init__(
        self, model: Path | str, prefix: str = "", device: str = "auto", threads: int | None = None
    ) -> None:
        try:
            import torch
            from transformers import AutoModelForSeq2SeqLM

            from ghirbal.models.pretrained import choose_device, load_pretrained
        except ImportError:
            raise GhirbalError("Translation needs Ghirbal's `translate` extra.") from None
        self.card = TranslatorCard(source=str(model), prefix=prefix or _saved_prefix(Path(model)))
        if threads:
            torch.set_num_threads(threads)
        network, self._tokenizer = load_pretrained(AutoModelForSeq2SeqLM, model)
        self._network = network.to(choose_device(device))
        # It would compete with each batch's own limit.
        self._network.generation_config.max_length = None
        self._lock = threading.Lock()

    def save(self, folder: Path) -> None:
        self._network.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)
        (folder / TRANSLATOR).write_text(self.card.model_dump_json(indent=1) + "\n", encoding="utf-8")
        # safetensors writes files that only their owner can read, and Triton runs as another user.
        for weights in folder.glob("*.safetensors"):
            shutil.copymode(folder / TRANSLATOR, weights)

    def translate(self, texts: Sequence[str]) -> list[str]:
        sentences = [[it.strip() for it in _SENTENCE_END.split(text) if it.strip()] for text in texts]
        try:
            with self._lock:
                done = self._translate_whole([sentence for each in sentences for sentence in each])
        except Exception as error:
            raise ScoringError(f"The translator failed ({type(error).__name__}).") from None
        return [" ".join(done[sentence] for sentence in each) for each in sentences]

    def _translate_whole(self, pieces: list[str]) -> dict[str, str]:
        """Nothing is cut. A piece that is too long, or that the model never finishes, is done in halves,
        and a single such word stays as it is."""
        pieces = list(dict.fromkeys(pieces))
        if not pieces:
            return {}
        encoded = self._tokenizer([self.card.prefix + piece for piece in pieces], verbose=False)["input_ids"]
        tokens = dict(zip(pieces, encoded, strict=True))
        fitting = sorted(
            (it for it in pieces if len(tokens[it]) <= MAX_SOURCE_TOKENS), key=lambda it: len(tokens[it])
        )
        done: dict[str, str] = {}
        for start in range(0, len(fitting), BATCH_SENTENCES):
            batch = fitting[start : start + BATCH_SENTENCES]
            outputs = self._generate([tokens[piece] for piece in batch])
            done |= {piece: output for piece, output in zip(batch, outputs, strict=True) if output}
        halves = {piece: _halves(piece) for piece in pieces if piece not in done}
        parts = self._translate_whole([half for pair in halves.values() for half in pair])
        return done | {
            piece: " ".join(parts[half] for half in pair) or piece for piece, pair in halves.items()
        }

    def _generate(self, sources: list[list[int]]) -> list[str | None]:
        """None where the model has not stopped within a limit that depends on that source alone."""
        limits = [3 * len(source) + 8 for source in sources]
        batch = self._tokenizer.pad({"input_ids": sources}, return_tensors="pt").to(self._network.device)
        # Marian forces an end mark as the very last token, which the extra one keeps outside every limit.
        rows = self._network.generate(**batch, max_new_tokens=max(limits) + 1, num_beams=1, do_sample=False)
        return [
            str(self._tokenizer.decode(row, skip_special_tokens=True)).strip()
            if self._tokenizer.eos_token_id in row[1 : 1 + limit]
            else None
            for row, limit in zip(rows.tolist(), limits, strict=True)
        ]


def find_translator(name: str, repository: Path) -> Path:
    for folder in (repository / name / "1", Path(name)):
        if (folder / TRANSLATOR).is_file():
            return folder
    raise missing_translator(name, repository)


def missing_translator(name: str, repository: Path) -> GhirbalError:
    folder = repository / name / "1" if Path(name).name == name else name
    return GhirbalError(
        f"There is no translator '{name}'. Fetch one with: ghirbal translator HUB_NAME --out {folder}"
    )


def _saved_prefix(folder: Path) -> str:
    if not (folder / TRANSLATOR).is_file():
        return ""
    try:
        return TranslatorCard.model_validate_json((folder / TRANSLATOR).read_bytes()).prefix
    except ValidationError as error:
        raise GhirbalError(f"{folder / TRANSLATOR} is not valid: {describe_invalid(error)}") from None


def _halves(piece: str) -> list[str]:
    words = piece.split()
    middle = len(words) // 2
    return [" ".join(words[:middle]), " ".join(words[middle:])] if middle else []
