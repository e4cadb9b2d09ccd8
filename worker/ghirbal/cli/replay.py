"""`ghirbal replay`"""

from ghirbal.cli.options import ConfigOption, ModelOption, PolicyOption, load_settings
from ghirbal.pipeline.moderator import Moderator


def replay(config: ConfigOption = None, model: ModelOption = None, policy: PolicyOption = None) -> None:
    """Judges the dead letters that the present settings can read, and keeps the rest for next time."""
    from ghirbal.stream.replay import replay_dead_letters

    settings = load_settings(config, model, policy)
    judged, causes = replay_dead_letters(settings, Moderator(settings))
    still_dead = "".join(f", {count} {cause}" for cause, count in causes.most_common())
    print(f"Judged {judged}. Still dead: {causes.total()}{still_dead}.")
