"""Why the console cannot do what a moderator asked."""


class Problem(Exception):
    """`key` names a sentence under [problem] in the wording files, and `values` fill it in."""

    def __init__(self, key: str, status: int = 503, **values: str) -> None:
        super().__init__(key)
        self.key = key
        self.status = status
        self.values = values
