"""`ghirbal serve`"""

from typing import Annotated

import typer

from ghirbal.cli.extras import needs_extra
from ghirbal.cli.options import ConfigOption, ModelOption, PolicyOption, load_settings


def serve(
    port: Annotated[int | None, typer.Option(help="8080 unless console_port is set.")] = None,
    host: Annotated[str | None, typer.Option(help="Any but loopback needs moderators to sign in.")] = None,
    config: ConfigOption = None,
    model: ModelOption = None,
    policy: PolicyOption = None,
) -> None:
    """Serves the moderators' console and the HTTP API."""
    with needs_extra("console"):
        from ghirbal.console import app

    app.serve(load_settings(config, model, policy, console_port=port, console_host=host))
