"""Picks out the few terms whose words all occur in a text, so that only their expressions need to run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from crisis_alert.detection.text.memo import WordMemo


class Sieve[Term]:
    """Checks every term at once, in one long integer.

    A term has a run of bits, one for each of its needs, and a spare bit above them. A word sets the bits of
    the needs that it meets. Adding 1 to each run then carries into the spare bit only where the run is full.
    """

    def __init__(self, terms: Iterable[tuple[Term, Sequence[frozenset[str]]]]) -> None:
        self._bits_by_word: dict[str, int] = defaultdict(int)
        self._term_by_spare_bit: dict[int, Term] = {}
        self._ones = self._spares = bit = 0
        for term, needs in terms:
            self._ones |= 1 << bit
            for words in set(needs):
                for word in words:
                    self._bits_by_word[word] |= 1 << bit
                bit += 1
            self._spares |= 1 << bit
            self._term_by_spare_bit[bit] = term
            bit += 1
        self._stems = tuple(word[:-1] for word in self._bits_by_word if word.endswith("*"))
        self._bits_of = WordMemo(self._bits).__getitem__

    def sift(self, words: Iterable[str]) -> list[Term]:
        full = (reduce(or_, filter(None, map(self._bits_of, words)), 0) + self._ones) & self._spares
        terms = []
        while full:
            bit = full.bit_length() - 1
            terms.append(self._term_by_spare_bit[bit])
            full ^= 1 << bit
        return terms

    def _bits(self, word: str) -> int:
        stems = [f"{stem}*" for stem in self._stems if word.startswith(stem)] if word.startswith(self._stems) else []
        return reduce(or_, (self._bits_by_word.get(key, 0) for key in [word, *stems]))
