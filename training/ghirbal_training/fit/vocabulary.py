"""Refits an encoder's vocabulary, and its embeddings, to normalised posts."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import emoji
import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from ghirbal.text.letters import fold_letters

_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
_WORD_START = "▁"

Pieces = dict[str, tuple[float, np.ndarray]]


def refit(
    tokenizer: Tokenizer, embeddings: np.ndarray, texts: Sequence[str], size: int
) -> tuple[Tokenizer, np.ndarray]:
    """Keeps the `size` pieces that `texts` use most. A vocabulary of another kind stays as it is."""
    if isinstance(tokenizer.model, models.WordPiece):
        return _prune_word_pieces(tokenizer, embeddings, texts, size)
    if isinstance(tokenizer.model, models.Unigram) and tokenizer.id_to_token(0) == _SPECIAL[0]:
        return _refit_sentence_pieces(tokenizer, embeddings, texts, size)
    return tokenizer, embeddings


def _prune_word_pieces(
    tokenizer: Tokenizer, embeddings: np.ndarray, texts: Sequence[str], size: int
) -> tuple[Tokenizer, np.ndarray]:
    uses = Counter(index for encoding in tokenizer.encode_batch_fast(texts) for index in encoding.ids)
    described = json.loads(tokenizer.to_str())
    pieces, last_special = described["model"]["vocab"], max(tokenizer.get_added_tokens_decoder())

    def worth(piece: str) -> tuple[bool, int]:
        # The special tokens keep their numbers, and single letters stay so that any word can still be spelt.
        needed = pieces[piece] <= last_special or (piece.isascii() and len(piece.removeprefix("##")) == 1)
        return needed, uses[pieces[piece]]

    kept = sorted(sorted(pieces, key=worth, reverse=True)[:size], key=pieces.get)
    described["model"]["vocab"] = {piece: index for index, piece in enumerate(kept)}
    return Tokenizer.from_str(json.dumps(described)), embeddings[[pieces[piece] for piece in kept]]


def _refit_sentence_pieces(
    tokenizer: Tokenizer, embeddings: np.ndarray, texts: Sequence[str], size: int
) -> tuple[Tokenizer, np.ndarray]:
    """Merges the pieces that normalise alike, and adds the texts' emoji."""
    pieces = _folded_pieces(tokenizer, embeddings)
    words = Counter(word for text in texts for word in set(text.split()))
    pieces |= _emoji(pieces, words)
    uses: Counter[str] = Counter()
    for encoding, count in zip(_build(pieces).encode_batch(list(words)), words.values(), strict=True):
        uses.update(dict.fromkeys(encoding.tokens, count))

    def worth(piece: str) -> tuple[bool, int, float]:
        # Single letters stay, so that any word in a supported script can still be spelt.
        return len(piece) == 1 and (piece < "\u0700" or piece == _WORD_START), uses[piece], pieces[piece][0]

    kept = {piece: pieces[piece] for piece in sorted(pieces, key=worth, reverse=True)[: size - len(_SPECIAL)]}
    return _build(kept), np.vstack([embeddings[: len(_SPECIAL)], *(vector for _, vector in kept.values())])


def _folded_pieces(tokenizer: Tokenizer, embeddings: np.ndarray) -> Pieces:
    """Pieces that normalise alike (Idiot, idiot) become one, weighted by how common each was."""
    groups: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for index, (piece, score) in enumerate(json.loads(tokenizer.to_str())["model"]["vocab"]):
        folded = fold_letters(piece)
        emptied = folded == _WORD_START != piece
        if score < 0 and folded and " " not in folded and not emptied:
            groups[folded].append((math.exp(score), index))
    pieces = {}
    for piece, group in groups.items():
        shares, rows = zip(*group, strict=True)
        pieces[piece] = (
            math.log(sum(shares)),
            np.average(embeddings[list(rows)], 0, shares).astype(np.float32),
        )
    return pieces


def _emoji(pieces: Pieces, words: Counter[str]) -> Pieces:
    """An emoji starts as the blend of the pieces of its English name."""
    tokenizer, vectors = _build(pieces), [vector for _, vector in pieces.values()]
    total = sum(words.values())
    added = {}
    for word in (word for word, count in words.items() if count > 2 and emoji.is_emoji(word)):
        spelling = emoji.demojize(word, delimiters=("", "")).replace("_", " ").lower()
        ids = [index - len(_SPECIAL) for index in tokenizer.encode(spelling).ids if index >= len(_SPECIAL)]
        if ids:
            parts = np.array([vectors[index] for index in ids])
            blend = parts.mean(0)
            length = np.linalg.norm(parts, axis=1).mean()
            added[_WORD_START + word] = math.log(words[word] / total), blend * length / np.linalg.norm(blend)
    return added


def _build(pieces: Pieces) -> Tokenizer:
    scores = [(piece, round(score, 3)) for piece, (score, _) in pieces.items()]
    # No post can spell a special token: whitespace never survives inside a word.
    tokenizer = Tokenizer(models.Unigram([(f"{token} ", 0.0) for token in _SPECIAL] + scores, unk_id=3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return tokenizer
