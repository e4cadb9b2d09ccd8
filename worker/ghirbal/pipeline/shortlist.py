"""Bounds what a very long post costs: the encoder reads its most suspect windows, and the first stage the rest."""

from ghirbal.pipeline.prepare import PreparedPost, Window
from ghirbal.pipeline.route import Router

# About 5,800 characters.
MOST_ENCODER_WINDOWS = 24


def shortlisted(post: PreparedPost, router: Router) -> PreparedPost:
    """The other windows become `und`, which the first stage judges by itself, and may send to review."""
    if len(post.windows) <= MOST_ENCODER_WINDOWS:
        return post
    languages = router.costly_languages()
    cheap = {each: each._replace(language="und") for each in post.windows if each.language in languages}
    if len(cheap) <= MOST_ENCODER_WINDOWS:
        return post
    predictions = router.predict(list(dict.fromkeys(cheap.values())))

    def suspicion(window: Window) -> float:
        return max(each.scores[0] if each else 1 for each in predictions[cheap[window]])

    for window in sorted(cheap, key=suspicion)[-MOST_ENCODER_WINDOWS:]:
        del cheap[window]
    return post._replace(
        windows=[cheap.get(each, each) for each in post.windows],
        unquoted_windows=[cheap.get(each, each) for each in post.unquoted_windows],
    )
