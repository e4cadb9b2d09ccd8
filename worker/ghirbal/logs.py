"""Logs go to standard error: JSON Lines for a collector, plain lines for a terminal.

structlog is imported only when it is needed: it would be a tenth of `ghirbal check`, which seldom logs.
"""

import logging
import sys
import time
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger
    from structlog.typing import Processor

REPEAT_SECONDS = 10


class RepeatFilter(logging.Filter):
    """Passes each of kafka-python's messages once in REPEAT_SECONDS. It logs every try at a dead broker."""

    def __init__(self) -> None:
        super().__init__()
        self._passed_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("kafka."):
            return True
        line, now = (record.name, record.lineno), time.monotonic()
        if line in self._passed_at and now - self._passed_at[line] < REPEAT_SECONDS:
            return False
        self._passed_at[line] = now
        return True


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return self._structured.format(record)

    @cached_property
    def _structured(self) -> logging.Formatter:
        from structlog import dev, processors, stdlib

        # structlog's richer tracebacks print local variables, and so posts.
        renderers: list[Processor] = (
            [dev.ConsoleRenderer(exception_formatter=dev.plain_traceback)]
            if sys.stderr.isatty()
            else [processors.format_exc_info, processors.JSONRenderer()]
        )
        return stdlib.ProcessorFormatter(
            foreign_pre_chain=[stdlib.ExtraAdder()],
            processors=[
                stdlib.add_log_level,
                stdlib.add_logger_name,
                processors.TimeStamper(fmt="iso"),
                stdlib.ProcessorFormatter.remove_processors_meta,
                *renderers,
            ],
        )


def get_logger(name: str) -> "BoundLogger":
    """Takes an event and its fields. It writes through `logging`, whatever a host program has made of structlog."""
    from structlog import stdlib

    steps: list[Processor] = [stdlib.filter_by_level, stdlib.ProcessorFormatter.wrap_for_formatter]
    return stdlib.BoundLogger(logging.getLogger(name), steps, {})


def configure_logging(level: str = "info") -> None:
    """`level` is Ghirbal's own. Libraries log warnings only, because their debug lines print records."""
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(RepeatFilter())
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("kafka").setLevel(logging.WARNING)
    # It warns of "a tight sync loop" whenever a busy machine holds up its thread for a tenth of a second.
    logging.getLogger("kafka.net.selector").setLevel(logging.ERROR)
    for package in ("ghirbal", "ghirbal_training"):
        logging.getLogger(package).setLevel(level.upper())
