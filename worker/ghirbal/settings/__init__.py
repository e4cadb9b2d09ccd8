"""Settings, from a TOML file and GHIRBAL_* variables. Variables win."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from ghirbal.errors import GhirbalError, describe_invalid
from ghirbal.schema import Language
from ghirbal.settings.api import ApiSettings
from ghirbal.settings.console import ConsoleSettings
from ghirbal.settings.models import ModelServerSettings
from ghirbal.settings.stream import StreamSettings

PREFIX = "GHIRBAL_"
CONFIG_VARIABLE = "GHIRBAL_CONFIG"
_CREDENTIALS = ("console_moderators", "api_keys")
# The image cannot set GHIRBAL_METRICS_PORT itself: a Service named ghirbal-metrics would overwrite it.
IMAGE_PORT_VARIABLE = "GHIRBAL_IMAGE_METRICS_PORT"
# Kubernetes gives every pod these for each Service, so also for one named ghirbal or ghirbal-console.
_SERVICE_LINK = re.compile(
    r"\w+_(?:SERVICE_(?:HOST|PORT\w*)=|PORT_\d+_(?:TCP|UDP|SCTP)\w*=|PORT=(?:tcp|udp|sctp)://)", re.IGNORECASE
)


class Translation(BaseModel, extra="forbid", frozen=True):
    """A second opinion: `translator` turns the post into `language`, and `model` scores that."""

    translator: str
    language: Language
    model: str


class Route(BaseModel, extra="forbid", frozen=True):
    model: str = "compact"
    translation: Translation | None = None


RouteOrModel = Annotated[
    Route, NoDecode, BeforeValidator(lambda it: {"model": it} if isinstance(it, str) else it)
]


class Routes(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    arabic: RouteOrModel = Route()
    tunisian: RouteOrModel = Route()
    multilingual: RouteOrModel = Route()

    @classmethod
    def all_to(cls, model: str) -> Self:
        return cls.model_validate(dict.fromkeys(cls.model_fields, model))

    def for_language(self, language: str) -> Route:
        if language == "ar":
            return self.arabic
        return self.tunisian if language in ("aeb", "ar-Latn") else self.multilingual


class Settings(BaseSettings, ModelServerSettings, StreamSettings, ApiSettings, ConsoleSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True, extra="forbid"
    )

    routes: Routes = Routes()
    policy: Path | None = None
    id_field: str = "id"
    text_field: str = "text"
    author_field: str = "author_id"
    passthrough_fields: list[str] = Field(default_factory=list)
    max_text_chars: int = Field(65_536, gt=0)

    def __init__(
        self, _file: Path | str | None = None, _changes: Path | None = None, **overrides: Any
    ) -> None:
        """Reads `_file` (or the one that GHIRBAL_CONFIG names), then `_changes`, the variables and `overrides`."""
        _refuse_unknown_variables(list(type(self).model_fields))
        path = _file or os.environ.get(CONFIG_VARIABLE)
        from_file = merge_tables(*(read_toml(Path(each)) if each else {} for each in (path, _changes)))
        variables = EnvSettingsSource(type(self))
        variables.env_vars = _image_defaults() | _without_service_links(variables.env_vars)
        super().__init__(**merge_tables(from_file, variables()) | overrides)

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, init_settings: Any, *_: Any, **__: Any) -> Any:
        """`__init__` has read the variables already."""
        return (init_settings,)

    @classmethod
    def load(cls, path: Path | str | None = None, **overrides: Any) -> Self:
        """The same as `Settings(path)`, but a bad value is a GhirbalError that does not repeat it."""
        try:
            return cls(path, **overrides)
        except ValidationError as error:
            raise GhirbalError(f"Bad settings: {describe_invalid(error)}") from None
        except SettingsError as error:
            raise GhirbalError(f"Bad settings: {error}. Write lists and tables as JSON.") from None


def merge_tables(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Logins and keys are replaced whole: one that is left out must no longer let anybody in."""
    return base | {
        key: merge_tables(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict) and key not in _CREDENTIALS
        else value
        for key, value in over.items()
    }


def _image_defaults() -> dict[str, str | None]:
    port, turned_off = os.environ.get(IMAGE_PORT_VARIABLE), os.environ.get("GHIRBAL_METRICS_PORT") == ""
    return {"ghirbal_metrics_port": port} if port and not turned_off else {}


def _without_service_links(variables: Mapping[str, str | None]) -> dict[str, str | None]:
    return {name: value for name, value in variables.items() if not _SERVICE_LINK.match(f"{name}={value}")}


def _refuse_unknown_variables(keys: list[str]) -> None:
    known = [CONFIG_VARIABLE, IMAGE_PORT_VARIABLE, *(PREFIX + key.upper() for key in keys)]
    for variable in _without_service_links(os.environ):
        name = re.sub("(?<=_ROUTES)__.*", "", variable.upper())
        if name.startswith(PREFIX) and name not in known:
            hint = "".join(
                f" Did you mean {near}?" for near in difflib.get_close_matches(name, known, 1, 0.8)
            )
            raise GhirbalError(f"{variable} is not a setting.{hint}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise GhirbalError(f"Cannot read {path} as UTF-8 TOML: {error}") from None
