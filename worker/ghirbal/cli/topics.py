"""`ghirbal topics`"""

from typing import Annotated

import typer

from ghirbal.cli.options import ConfigOption, load_settings


def topics(
    partitions: Annotated[
        int, typer.Option(min=1, help="Also the most workers that can share the load.")
    ] = 6,
    replicas: Annotated[int | None, typer.Option(min=1, help="The broker's default if left out.")] = None,
    config: ConfigOption = None,
) -> None:
    """Creates those of Ghirbal's topics that do not exist yet."""
    from ghirbal.stream.topics import create_topics

    settings = load_settings(config)
    created = create_topics(settings, partitions, replicas)
    print(f"Created {', '.join(created)}." if created else "Every topic exists already.")
