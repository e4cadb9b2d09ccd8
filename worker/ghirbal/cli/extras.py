from collections.abc import Iterator
from contextlib import contextmanager

from ghirbal.errors import GhirbalError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around a command's imports: turns a missing package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise GhirbalError(
            f"This command needs {error.name}. In Ghirbal's folder, run: pip install '.[{extra}]'"
        ) from None
