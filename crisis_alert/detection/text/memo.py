"""A cache for the per-word work that dominates scoring."""

from collections.abc import Callable

_MAX_ENTRIES = 60_000
_MAX_KEY_CHARACTERS = 40


class WordMemo[Value](dict[str, Value]):
    """Unlike `lru_cache`, it bounds the length of its keys, and a hit is a plain dictionary lookup."""

    def __init__(self, compute: Callable[[str], Value]) -> None:
        self._compute = compute

    def __missing__(self, word: str) -> Value:
        value = self._compute(word)
        # A long number seldom comes twice, so remembering it would only push words out.
        if len(word) <= _MAX_KEY_CHARACTERS and not (len(word) > 4 and word[:-1].isdecimal()):
            if len(self) >= _MAX_ENTRIES:
                self.clear()
            self[word] = value
        return value
