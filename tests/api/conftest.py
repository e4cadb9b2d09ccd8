from tests.console.conftest import start_console

__all__ = ["start_console"]
