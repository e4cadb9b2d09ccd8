"""Settings of the console."""

from pydantic import BaseModel


class ConsoleSettings(BaseModel):
    pass
