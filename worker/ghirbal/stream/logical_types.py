"""Avro's timestamps, decimals and the like, converted only when they are wanted.

fastavro converts every one as it reads, and fails the whole record for a date such as PostgreSQL's
`infinity`. It has no setting against that, so schemas are given a logical type of ours that converts nothing.
"""

import json
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from fastavro.read import LOGICAL_READERS

DEFERRED = "ghirbal-deferred"
# Converting a decimal takes quadratic time, and its scale could ask for any number of zeros.
MAX_DECIMAL_BYTES = 32
MAX_DECIMAL_DIGITS = 77


class Deferred(NamedTuple):
    raw: int | str | bytes
    schema: dict[str, Any]

    def converted(self) -> object:
        """Or else as it was written, with bytes in hexadecimal."""
        with suppress(LookupError, ValueError, TypeError, ArithmeticError):
            if self.schema[DEFERRED] == "decimal":
                return self._decimal()
            return LOGICAL_READERS[f"{self.schema['type']}-{self.schema[DEFERRED]}"](
                self.raw, self.schema, None
            )
        return self.raw.hex() if isinstance(self.raw, bytes) else self.raw

    def _decimal(self) -> str:
        """fastavro's would round to the schema's precision, which could turn two ids into one."""
        scale = self.schema.get("scale", 0)
        if (
            not isinstance(self.raw, bytes)
            or len(self.raw) > MAX_DECIMAL_BYTES
            or abs(scale) > MAX_DECIMAL_DIGITS
        ):
            raise ValueError("not a decimal of a usable size")
        return format(Decimal(f"{int.from_bytes(self.raw, signed=True)}E{-scale}"), "f")


LOGICAL_READERS.update(
    {
        f"{kind}-{DEFERRED}": lambda raw, schema, _: Deferred(raw, schema or {})
        for kind in ("int", "long", "string", "bytes", "fixed")
    }
)


def load_schema(text: str) -> Any:
    """Records that are read with it hold a Deferred for each value of a logical type."""
    return json.loads(text, object_hook=_defer)


def _defer(part: dict[str, Any]) -> dict[str, Any]:
    return part | {"logicalType": DEFERRED, DEFERRED: part["logicalType"]} if "logicalType" in part else part
