"""`ghirbal run`"""

import gc
import signal
from contextlib import ExitStack

from ghirbal.cli.options import ConfigOption, ModelOption, PolicyOption, load_settings


def run(config: ConfigOption = None, model: ModelOption = None, policy: PolicyOption = None) -> None:
    """Moderates the posts topic until it is stopped."""
    from ghirbal.stream.health import serving_health
    from ghirbal.stream.worker import Worker

    settings = load_settings(config, model, policy)
    worker = Worker(settings)

    def stop(number: int, _frame: object) -> None:
        worker.stop()
        signal.signal(number, signal.SIG_DFL)  # A second signal need not wait for the batch.

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    # A batch makes tens of thousands of short-lived objects, which the collector would keep scanning.
    gc.set_threshold(50_000)
    with ExitStack() as stack:
        if settings.metrics_port:
            stack.enter_context(serving_health(worker.health, settings.metrics_host, settings.metrics_port))
        worker.run()
