"""Turns records in a Confluent-style schema registry's format into JSON."""

import time
from io import BytesIO
from typing import Any
from urllib.parse import quote

import fastavro
import orjson

from ghirbal.broker.http import request_json
from ghirbal.errors import BadRecordError, GhirbalError, RegistryUnavailableError
from ghirbal.pipeline.parse import pick_fields, post_fields
from ghirbal.settings import Settings
from ghirbal.stream.logical_types import Deferred, load_schema

# A zero, then the schema's id.
PREFIX_BYTES = 5
# One byte of Avro can be a whole object, so the limit is lower than JSON's.
MAX_AVRO_BYTES = 2**20
# A registry's ids are signed, and it answers a larger one as it does a wrong address.
MAX_SCHEMA_ID = 2**31 - 1
MAX_REFERENCES = 100
MAX_REFUSALS = 10_000
# A registry's replica may learn of a schema a moment after the producer has used it.
REFUSAL_SECONDS = 10
# The registry's codes for a subject, a version and a schema that it does not have.
NOT_FOUND = (40401, 40402, 40403)


class AvroReader:
    """Each record is read with the schema that wrote it, so any change of schema is followed."""

    def __init__(self, settings: Settings) -> None:
        self._paths = [*post_fields(settings), "op"]
        self._settings = settings
        self._url = str(settings.schema_registry_url).rstrip("/")
        # None stands for a JSON Schema, whose records are JSON already.
        self._schemas: dict[int, Any] = {}
        self._refusals: dict[int, tuple[float, str, str]] = {}

    def to_json(self, record: bytes) -> bytes:
        """Of Avro, only the fields that a post or a Debezium event needs."""
        if len(record) < PREFIX_BYTES:
            raise BadRecordError("invalid_avro", "the record is too short to name a schema")
        schema_id = int.from_bytes(record[1:PREFIX_BYTES])
        if (schema := self._schema(schema_id)) is None:
            return record[PREFIX_BYTES:]
        if len(record) > MAX_AVRO_BYTES:
            raise BadRecordError(
                "record_too_large", f"the record is over {MAX_AVRO_BYTES // 2**20} MiB of Avro"
            )
        body = BytesIO(record[PREFIX_BYTES:])
        try:
            value = fastavro.schemaless_reader(body, schema, None, handle_unicode_errors="replace")
            if not body.read(1):
                return orjson.dumps(self._kept(value), _plain)
        # fastavro has no one error for bad input, and its messages may quote the record.
        except Exception:
            pass
        raise BadRecordError("invalid_avro", f"the record cannot be read with schema {schema_id}")

    def _kept(self, value: object) -> object:
        if not isinstance(value, dict):
            return None if value is None else ""
        rows = {name: self._kept(value[name]) for name in ("payload", "before", "after") if name in value}
        return rows | pick_fields(value, self._paths)

    def _schema(self, schema_id: int) -> Any:
        if schema_id not in self._schemas:
            until, cause, message = self._refusals.get(schema_id, (0.0, "", ""))
            if time.monotonic() < until:
                raise BadRecordError(cause, message)
            try:
                self._schemas[schema_id] = self._load(schema_id)
            except BadRecordError as error:
                if len(self._refusals) >= MAX_REFUSALS:
                    self._refusals.clear()
                self._refusals[schema_id] = (time.monotonic() + REFUSAL_SECONDS, error.cause, str(error))
                raise
        return self._schemas[schema_id]

    def _load(self, schema_id: int) -> Any:
        if schema_id > MAX_SCHEMA_ID:
            raise BadRecordError("unknown_schema", f"no schema registry has an id as large as {schema_id}")
        entry = self._get(f"/schemas/ids/{schema_id}")
        kind = entry.get("schemaType", "AVRO")
        if kind == "JSON":
            return None
        if kind != "AVRO":
            raise BadRecordError(
                "unsupported_schema", f"schema {schema_id} is {kind!s:.20}, not Avro or JSON"
            )
        try:
            named: dict[str, Any] = {}
            schema = self._parse(entry, named, set())
            _takes_bytes(schema, named, {})
        except GhirbalError:
            raise
        except Exception as error:
            raise BadRecordError(
                "unsupported_schema", f"schema {schema_id} cannot be used: {error!s:.200}"
            ) from None
        return schema

    def _parse(self, entry: dict[str, Any], named: dict[str, Any], seen: set[str]) -> Any:
        for each in entry.get("references") or ():
            path = f"/subjects/{quote(each['subject'], safe='')}/versions/{int(each['version'])}"
            if path not in seen:
                seen.add(path)
                if len(seen) > MAX_REFERENCES:
                    raise ValueError(f"it refers to over {MAX_REFERENCES} others")
                self._parse(self._get(path), named, seen)
        return fastavro.parse_schema(load_schema(entry["schema"]), named)

    def _get(self, path: str) -> dict[str, Any]:
        user, password = self._settings.schema_registry_username, self._settings.schema_registry_password
        login = password and f"{user}:{password.get_secret_value()}"
        try:
            status, answer = request_json(
                self._url + path, login or None, ca_file=self._settings.schema_registry_ca_file
            )
        except OSError as error:
            raise RegistryUnavailableError(
                f"The schema registry at {self._url} does not answer: {error}"
            ) from None
        if status == 200 and "schema" in answer:
            return answer
        if answer.get("error_code") in NOT_FOUND:
            raise BadRecordError("unknown_schema", f"the schema registry does not have {path:.200}")
        if status >= 500 or status in (408, 429):
            raise RegistryUnavailableError(
                f"The schema registry at {self._url} answers with status {status}."
            )
        raise GhirbalError(
            f"The schema registry at {self._url} gave no schema (status {status}). "
            "Check schema_registry_url, schema_registry_username and schema_registry_password."
        )


def _takes_bytes(schema: Any, named: dict[str, Any], known: dict[str, bool]) -> bool:
    """Refuses an array of things that take no bytes: ten bytes could ask for endlessly many of them."""
    if isinstance(schema, list):
        for branch in schema:
            _takes_bytes(branch, named, known)
        return True
    if isinstance(schema, str):
        if schema in named and schema not in known:
            known[schema] = True  # For a type that holds itself.
            known[schema] = _takes_bytes(named[schema], named, known)
        return known.get(schema, schema != "null")
    match schema["type"]:
        case "record":
            return sum(_takes_bytes(field["type"], named, known) for field in schema["fields"]) > 0
        case "array" if not _takes_bytes(schema["items"], named, known):
            raise ValueError("it has an array whose items take no bytes")
        case "map":
            _takes_bytes(schema["values"], named, known)
    return schema["type"] != "null" and schema.get("size") != 0


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.converted() if isinstance(value, Deferred) else str(value)
