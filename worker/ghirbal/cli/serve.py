"""`ghirbal serve`"""

from importlib.util import find_spec
from typing import Annotated

import typer

from ghirbal.cli.options import ConfigOption, ModelOption, PolicyOption, load_settings
from ghirbal.errors import GhirbalError


def serve(
    port: Annotated[int | None, typer.Option(help="8080 unless console_port is set.")] = None,
    host: Annotated[str | None, typer.Option(help="Any but loopback needs moderators to sign in.")] = None,
    config: ConfigOption = None,
    model: ModelOption = None,
    policy: PolicyOption = None,
) -> None:
    """Serves the moderators' console, POST /v1/check and GET /healthz."""
    if not all(map(find_spec, ("fastapi", "jinja2", "python_multipart", "uvicorn"))):
        raise GhirbalError("The console needs its extra. In the checkout: pip install '.[console]'")
    from ghirbal.review import app

    app.serve(load_settings(config, model, policy, console_port=port, console_host=host))
