"""Errors whose message is written for the user. None of them may carry a post's text or a secret."""

from pydantic import ValidationError


class GhirbalError(Exception):
    """Something the user can put right; the command line prints it without a traceback."""


class BadRecordError(GhirbalError):
    """A record or row that is not a post. `cause` is a stable code for headers and metrics."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class ModelUnavailableError(GhirbalError):
    """The model cannot answer at present, through no fault of the posts. Wait and try again."""


class RegistryUnavailableError(GhirbalError):
    """The schema registry cannot answer at present. Wait and try again."""


class ScoringError(GhirbalError):
    """The model failed on a batch, perhaps because of one text in it."""


def describe_invalid(error: ValidationError) -> str:
    """Names each bad key and leaves out its value, which may be a secret."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        for problem in error.errors(include_input=False)
    )
