"""A recipe in, a model folder out."""

import hashlib
import json
import shutil
from importlib.util import find_spec
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from ghirbal.errors import GhirbalError
from ghirbal.logs import get_logger
from ghirbal.models.format import folder as files
from ghirbal.models.format.manifest import Aspect, Corpus, Manifest
from ghirbal.schema import LANGUAGES
from ghirbal.text.lexicon import Lexicon
from ghirbal.text.ngrams import LinearModel
from ghirbal.text.rewriting import Rewriter
from ghirbal.text.words import WordVectors
from ghirbal_training.calibration.defaults import set_defaults
from ghirbal_training.data.labels import OPTIONAL_HEADS
from ghirbal_training.data.prepare import Prepared, dictionary, prepare
from ghirbal_training.export.folder import RANGE_SAMPLES, RECORD, publish, write_encoder
from ghirbal_training.export.words import export_words
from ghirbal_training.fit.distil import distil
from ghirbal_training.fit.encoder import TokenExamples
from ghirbal_training.fit.narrow import narrowed
from ghirbal_training.fit.ngrams import fit_ngrams
from ghirbal_training.fit.pretrained import load_encoder
from ghirbal_training.fit.search import search
from ghirbal_training.fit.words import WordExamples, fit_word_network, project_lexicon
from ghirbal_training.recipe import Recipe, Targets
from ghirbal_training.scoring import texts_for

# Changing these leaves the encoder's checkpoints usable, and so does a change to posts that it is not trained on.
_NOT_THE_ENCODERS = {
    *("words", "ngrams", "sieve", "targets", "study", "baselines", "ensemble", "gpu_weights"),
    *("corpora", "unlabelled", "development", "narrow"),
}
_LEAST_ENCODER_POSTS = 20

log = get_logger(__name__)


def train(recipe: Recipe, name: str, data: Path, out: Path, checkpoints: Path) -> Manifest:
    if recipe.words and not _borrows_vectors(recipe) and not find_spec("gensim"):
        raise GhirbalError(
            "Fitting word vectors needs gensim. In Ghirbal's folder, run: scripts/install-gensim"
        )
    posts = prepare(recipe, data)
    recipe = _supported_by(posts, recipe)
    stage = checkpoints / f"{name}-{_digest(str(out.resolve()))}"
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    manifest = Manifest(
        name=name,
        encoder=recipe.encoder,
        encoder_languages=recipe.encoder_languages,
        tasks=tuple(recipe.task_weights),
        heads=recipe.declared_heads,
        languages=tuple(
            language for language in LANGUAGES if (posts.train.language == language).mean() > 0.01
        ),
        max_tokens=recipe.max_tokens,
        aspects={
            name: Aspect(labels=task.labels, multi_label=task.multi_label)
            for name, task in recipe.trained_tasks.items()
            if "aspect" in task.gives
        },
        normalisation=recipe.normalisation,
        words=bool(recipe.words),
        ngrams=recipe.ngrams or recipe.sieve,
        trained_on=posts.credits + _borrowed_credits(recipe),
    )
    record = {"recipe": recipe.model_dump(mode="json", exclude_defaults=True)}
    # The word vectors can use only one core, so they are fitted beside the encoder. Unlike an executor,
    # this pool is not waited for after an error or Ctrl-C.
    with ThreadPool(1) as pool:
        vectors = pool.apply_async(word_vectors, (recipe, posts, checkpoints)) if recipe.words else None
        if recipe.encoder:
            max_tokens, studied = add_encoder(stage, recipe, posts, checkpoints)
            manifest, record = manifest.model_copy(update={"max_tokens": max_tokens}), record | studied
        ngrams = {}
        if manifest.ngrams:
            log.info("fitting the n-grams")
            ngrams = fit_ngrams(posts.train, manifest.binary_heads)
            files.write_linear(stage / files.NGRAMS, ngrams)
        if vectors:
            add_word_network(stage, recipe, posts, vectors.get(), ngrams.get("tasks"), checkpoints)
    files.write_manifest(stage, manifest)

    log.info("calibrating")
    targets = {each: recipe.targets.get(each, recipe.targets.get("all", Targets())) for each in LANGUAGES}
    set_defaults(stage, posts.dev, targets, sieve=recipe.sieve and bool(recipe.encoder))
    (stage / RECORD).write_text(json.dumps(record, indent=1) + "\n")
    return publish(stage, out)


def _supported_by(posts: Prepared, recipe: Recipe) -> Recipe:
    """Leaves out the parts of a shared recipe that a user's own posts cannot teach."""
    if missing := [
        head for head in OPTIONAL_HEADS if head in recipe.heads and posts.train[head].nunique() < 2
    ]:
        log.warning("no posts are labelled for these heads, so the model will lack them", heads=missing)
        kept = {
            key: {name: value for name, value in getattr(recipe, key).items() if name not in missing}
            for key in ("heads", "tasks")
        }
        recipe = recipe.model_copy(update=kept)
    if (
        recipe.words
        and recipe.encoder
        and posts.dev.language.isin(recipe.encoder_languages).sum() < _LEAST_ENCODER_POSTS
    ):
        log.warning("too few posts are in the encoder's languages, so the model will lack it")
        recipe = recipe.model_copy(update={"encoder": None})
    if (
        recipe.narrow
        and posts.train.language.isin(recipe.encoder_languages).sum() < recipe.narrow.least_posts
    ):
        log.info("too few posts to narrow the encoder, so it stays whole")
        recipe = recipe.model_copy(update={"narrow": None})
    return recipe


def add_word_network(
    stage: Path,
    recipe: Recipe,
    posts: Prepared,
    vectors: WordVectors,
    ngrams: LinearModel | None,
    checkpoints: Path,
) -> None:
    assert recipe.words
    lexicon = project_lexicon()
    labelled, dev = (WordExamples(rows, vectors, lexicon, recipe) for rows in (posts.train, posts.dev))
    settings = recipe.model_dump_json(include={"words", "tasks", "heads", "seed", "max_steps", "ngrams"})
    table = hashlib.sha256(vectors.vectors.tobytes()).hexdigest()
    inputs = table, str(lexicon.strengths), _rows(posts.train, recipe), posts.unlabelled.text
    work = checkpoints / f"words-{_digest(settings, *inputs)}"
    log.info("training the word network", checkpoints=str(work))
    networks = [
        fit_word_network(
            labelled,
            dev,
            recipe,
            work / f"seed-{seed}",
            epochs=recipe.words.epochs,
            channels=recipe.words.channels,
            seed=seed,
        )
        for seed in range(recipe.seed, recipe.seed + max(1, recipe.words.teachers))
    ]
    network = networks[0]
    if recipe.words.teachers:
        everything = pd.concat([posts.train, posts.untrained], ignore_index=True)
        examples = WordExamples(everything, vectors, lexicon, recipe)
        network = distil(networks, ngrams, everything, examples, dev, recipe=recipe, folder=work / "student")
    vectors = vectors.with_learnt(network.learnt())
    files.write_words(stage / files.WORDS, vectors, lexicon)
    typical = posts.train.sample(min(len(posts.train), 4 * RANGE_SAMPLES), random_state=0)
    sample = WordExamples(typical, vectors, lexicon, recipe).arrays(np.arange(len(typical)))
    tensors = {name: torch.from_numpy(array) for name, array in sample.items()}
    export_words(network.network, recipe, tensors, stage / files.WORD_NETWORK)


def _borrows_vectors(recipe: Recipe) -> bool:
    """Good vectors take half a million posts, so a recipe with no unlabelled text uses the bundled ones."""
    return bool(recipe.words) and not (recipe.unlabelled or recipe.licensed_only)


def _borrowed_credits(recipe: Recipe) -> tuple[Corpus, ...]:
    corpora = files.read_manifest(files.BUNDLED / "compact").trained_on if _borrows_vectors(recipe) else ()
    return tuple(each.model_copy(update={"name": f"{each.name}, in the word vectors"}) for each in corpora)


def word_vectors(recipe: Recipe, posts: Prepared, checkpoints: Path) -> WordVectors:
    assert recipe.words
    if _borrows_vectors(recipe):
        return files.read_words(files.BUNDLED / "compact" / files.WORDS)[0].with_learnt(None)
    from ghirbal_training.fit.vectors import fit_vectors

    shape = recipe.words.vectors
    real = pd.concat([posts.unlabelled, posts.train[posts.train.kind != "made"]])
    texts = real.sort_values("text").drop_duplicates("key").text.sample(frac=1, random_state=recipe.seed)
    path = checkpoints / f"vectors-{_digest(shape.model_dump_json(), str(recipe.seed), texts)}.npz"
    if not path.exists():
        log.info("fitting the word vectors", posts=len(texts))
        partial = path.with_suffix(".partial.npz")
        files.write_words(partial, fit_vectors(texts.tolist(), shape, recipe.seed), Lexicon({}))
        partial.replace(path)
    return files.read_words(path)[0]


def add_encoder(
    stage: Path, recipe: Recipe, posts: Prepared, checkpoints: Path
) -> tuple[int, dict[str, Any]]:
    """Returns how many tokens the encoder can read, and the papers' measurements if the recipe asks for them."""
    words = dictionary(posts.train) if recipe.normalisation.spelling else []
    if words:
        (stage / files.SPELLING).write_text(json.dumps(words))
    rewriter = Rewriter(recipe.normalisation, words)
    own = [
        rows[rows.language.isin(recipe.encoder_languages)]
        for rows in (posts.train, posts.dev, posts.unlabelled, posts.untrained)
    ]

    def rewritten(rows: pd.DataFrame) -> pd.DataFrame:
        texts = texts_for(recipe.normalisation, rows)
        return rows.assign(text=rewriter.rewrite(texts, rows.language.tolist()))

    seen, chosen_on = map(rewritten, own[:2])
    shape, tokenizer, encoder = load_encoder(recipe, [*seen.text, *own[2].text])

    settings = recipe.model_dump_json(exclude=_NOT_THE_ENCODERS, exclude_defaults=True)
    work = checkpoints / f"encoder-{_digest(settings, tokenizer.to_str(), _rows(seen, recipe))}"
    log.info("training the encoder", checkpoints=str(work))
    dev = TokenExamples(chosen_on[chosen_on.kind != "ordinary"], tokenizer, recipe)
    model = search(shape, encoder, TokenExamples(seen, tokenizer, recipe), dev, recipe, work)
    if recipe.narrow and shape.layers > 1:
        unseen = own[3].sample(min(len(own[3]), recipe.narrow.unlabelled), random_state=recipe.seed)
        lessons = pd.concat([seen, rewritten(unseen)], ignore_index=True)
        work /= f"narrow-{_digest(recipe.narrow.model_dump_json(), str(recipe.ensemble), lessons.text)}"
        log.info("narrowing the encoder", checkpoints=str(work))
        model = narrowed(model, TokenExamples(lessons, tokenizer, recipe), dev, recipe, work)
    write_encoder(stage, model, tokenizer, seen)
    if recipe.gpu_weights:
        model.save(stage / files.WEIGHTS)
    if not (recipe.study or recipe.baselines):
        return shape.positions, {}
    from ghirbal_training.papers.study import study

    return shape.positions, study(model, dev, posts, recipe)


def _rows(posts: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    return posts[["text", "weight", *(head.name for head in recipe.declared_heads)]].astype(str)


def _digest(*parts: str | pd.DataFrame | pd.Series) -> str:
    """Names a checkpoint by all that decides it."""
    texts = [
        part if isinstance(part, str) else str(pd.util.hash_pandas_object(part, index=False).sum())
        for part in parts
    ]
    return hashlib.sha256(" ".join(texts).encode()).hexdigest()[:12]
