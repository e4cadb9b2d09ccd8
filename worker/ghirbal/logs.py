"""Logs go to standard error: JSON Lines for a collector, plain lines for a terminal."""

import logging
import sys
import time

import structlog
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


def configure_logging(level: str = "info") -> None:
    """`level` is Ghirbal's own. Libraries log warnings only, because their debug lines print records."""
    stamps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *stamps,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(RepeatFilter())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*stamps, structlog.stdlib.ExtraAdder()],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *_renderers()],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("kafka").setLevel(logging.WARNING)
    # It warns of "a tight sync loop" whenever a busy machine holds up its thread for a tenth of a second.
    logging.getLogger("kafka.net.selector").setLevel(logging.ERROR)
    for package in ("ghirbal", "ghirbal_training"):
        logging.getLogger(package).setLevel(level.upper())


def _renderers() -> list[Processor]:
    # structlog's richer tracebacks print local variables, and so posts.
    if sys.stderr.isatty():
        return [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
    return [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
