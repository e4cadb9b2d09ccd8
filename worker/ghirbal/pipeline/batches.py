"""Groups posts so that the memory of one step is bounded, however many posts there are."""

from collections.abc import Callable, Iterable, Iterator

MAX_POSTS = 4096
MAX_CHARS = 400_000


class Batch[Item]:
    def __init__(self, max_chars: int = MAX_CHARS) -> None:
        self._max_chars = max_chars
        self._items: list[Item] = []
        self._chars = 0

    def add(self, item: Item, chars: int) -> bool:
        """Says whether the batch is now full."""
        self._items.append(item)
        self._chars += chars
        return self._chars >= self._max_chars or len(self._items) >= MAX_POSTS

    def take(self) -> list[Item]:
        items, self._items, self._chars = self._items, [], 0
        return items


def batches[Item](
    items: Iterable[Item], chars: Callable[[Item], int], max_chars: int = MAX_CHARS
) -> Iterator[list[Item]]:
    batch = Batch[Item](max_chars)
    for item in items:
        if batch.add(item, chars(item)):
            yield batch.take()
    if rest := batch.take():
        yield rest
