"""A message as the rules for numbers read it."""

from bisect import bisect_right
from itertools import accumulate

from crisis_alert.detection.measurements.numerals import may_hold_a_numeral, put_in_digits
from crisis_alert.detection.text.draft import Draft, Span
from crisis_alert.detection.text.lemmas import LemmaText, fold


class InDigits:
    def __init__(self, lemmas: LemmaText) -> None:
        chunks = [fold(chunk) + " " * (chunk[-1] != "\n") for chunk in lemmas.chunks]
        self._lemmas, self._ends = lemmas, list(accumulate(map(len, chunks)))
        self._draft = Draft("".join(chunks))
        if may_hold_a_numeral(lemmas.words):
            put_in_digits(self._draft)
        self.text = self._draft.text
        """Folded, and with its numbers in digits."""

    def place(self, span: Span) -> tuple[int, int]:
        """The tokens that a part of the text came from."""
        start, end = self._draft.as_sent(span)
        return self._lemmas.positions_of_chunks(bisect_right(self._ends, start), bisect_right(self._ends, end - 1))
