"""Notes as numbers: word counts, semantic scores and concept indicators. None of it looks at a label."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from empath import Empath
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from crisis_alert.notes.concepts import ConceptList, Mention
from crisis_alert.notes.context import Experiencer
from crisis_alert.notes.phrases import STOP, Tokens, singular

Indexes = NDArray[np.intp]
Scores = NDArray[np.float64]

MIN_PATIENTS = 4
"""A feature must occur in this many patients, which also keeps one patient's name out of a model."""
_NEGATORS = frozenset(["no", "not", "never", "without", "nor", "denies", "denied", "deny"])
_NEGATED_WORDS = 3
# VADER takes time that grows with the square of a text's length.
_VADER_WORDS = 60
_PERSONS = {
    "first_person": "i me my mine myself",
    "first_person_plural": "we us our ours ourselves",
    "second_person": "you your yours yourself",
    "third_person": "he him his himself she her hers herself they them their",
}
_PERSON_OF = {word: person for person, words in _PERSONS.items() for word in Tokens.of(words).words}
_STOP_WORDS = frozenset(Tokens.of(" ".join(ENGLISH_STOP_WORDS)).words)


@dataclass(frozen=True)
class Block:
    """A row for each note or patient, and a named column for each feature."""

    matrix: Any
    names: list[str]

    @classmethod
    def of(cls, rows: Iterable[dict[str, float] | Counter[str]]) -> Block:
        vectorizer = DictVectorizer(dtype=np.float32)
        # The unnamed column keeps a file with no feature at all from being a special case.
        matrix = sparse.csr_matrix(vectorizer.fit_transform({"": 0, **row} for row in rows))
        matrix.eliminate_zeros()
        return cls(matrix, list(vectorizer.feature_names_))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def beside(self, other: Block) -> Block:
        return Block(sparse.hstack([self.matrix, other.matrix[:, 1:]], format="csr"), self.names + other.names[1:])

    def take(self, rows: Indexes, names: Sequence[str]) -> Any:
        """A feature that these notes never show is the unnamed column of zeros."""
        return self.matrix[rows][:, [self._positions.get(name, 0) for name in names]]

    def common(self, rows: Indexes, patients: Indexes, min_notes: int = 0, max_share: float = 1) -> list[str]:
        """The features that enough of these rows, and of their patients, have."""
        present = (self.matrix[rows] != 0).astype(np.float32)
        notes = present.getnnz(axis=0)
        spread = (membership(patients) @ present).getnnz(axis=0)
        kept = (spread >= MIN_PATIENTS) & (notes >= min_notes) & (notes <= max_share * len(rows))
        return [self.names[position] for position in np.flatnonzero(kept)] or [""]


def membership(patients: Indexes) -> Any:
    """Multiplying by it sums notes into patients, in the order of their numbers."""
    _, row = np.unique(patients, return_inverse=True)
    return sparse.csr_matrix((np.ones(len(row), np.float32), (row, np.arange(len(row)))))


@cache
def _categories() -> dict[str, list[str]]:
    """Each word's categories. Only Empath's packaged word lists are used, never its web service."""
    lists = {f"empath:{name}": " ".join(w for w in words if w.isalpha()) for name, words in Empath().cats.items()}
    categories: dict[str, list[str]] = {}
    for name, words in (lists | {f"pronoun:{name}": words for name, words in _PERSONS.items()}).items():
        for word in set(map(singular, Tokens.of(words).words)):
            categories.setdefault(word, []).append(name)
    return categories


@cache
def _vader() -> Any:
    return SentimentIntensityAnalyzer()


def _category_shares(words: list[str]) -> dict[str, float]:
    counts: Counter[str] = Counter()
    categories, negated = _categories(), 0
    for word in words:
        for name in categories.get(singular(word), ()):
            counts[f"{name} (negated)" if negated else name] += 1
        negated = _NEGATED_WORDS if word in _NEGATORS else max(0, negated - 1) * word.isalnum()
    return {name: count / len(words) for name, count in counts.items()}


def _sentiment(text: str) -> dict[str, float]:
    words = text.split()
    totals: dict[str, float] = {}
    for start in range(0, len(words), _VADER_WORDS):
        part = words[start : start + _VADER_WORDS]
        for name, score in _vader().polarity_scores(" ".join(part)).items():
            totals[f"vader:{name}"] = totals.get(f"vader:{name}", 0) + score * len(part) / len(words)
    return totals


def _concept_feature(mention: Mention) -> str:
    flags = {
        "negated": mention.negated,
        "historical": mention.historical and not mention.negated,
        "not the patient": mention.experiencer != Experiencer.PATIENT,
    }
    return f"concept:{mention.concept}" + "".join(f" ({flag})" for flag, holds in flags.items() if holds)


def _said_of(words: list[str]) -> Counter[str]:
    """Each word with the pronoun before it in its sentence: "I feel hopeless" is not "you feel hopeless"."""
    counts: Counter[str] = Counter()
    person = None
    for word in words:
        if word in _PERSON_OF or word in (STOP, "?"):
            person = _PERSON_OF.get(word)
        elif person and word.isalpha():
            counts[f"{person}:{word}"] += 1
    return counts


def _grams(words: list[str]) -> Counter[str]:
    return Counter([*words, *map(" ".join, pairwise(words))])


class NoteFeatures:
    """Each block is worked out when a model first asks for it."""

    def __init__(
        self, texts: Sequence[str], concepts: ConceptList, show: Callable[[int, int], None] = lambda done, total: None
    ) -> None:
        self._texts = texts
        self.concept_list = concepts
        self._show = show

    def _tokens(self) -> Iterator[Tokens]:
        for done, text in enumerate(self._texts):
            if done % 500 == 0:
                self._show(done, len(self._texts))
            yield Tokens.of(text)

    @cached_property
    def lengths(self) -> Scores:
        """In words."""
        return np.array([max(1, len(text.split())) for text in self._texts], float)

    @cached_property
    def counts(self) -> Block:
        """Unigrams and bigrams without stop words."""
        return Block.of(
            _grams([word for word in tokens.words if word.isalpha() and word not in _STOP_WORDS])
            for tokens in self._tokens()
        )

    @cached_property
    def words(self) -> Block:
        """Unigrams and bigrams of every word: "not" and "myself" are stop words."""
        return Block.of(_grams([word for word in tokens.words if word.isalpha()]) for tokens in self._tokens())

    @cached_property
    def phrasing(self) -> Block:
        """The words, the concepts, and whom each word is said of."""
        return self.words.beside(Block.of(_said_of(tokens.words) for tokens in self._tokens())).beside(self.concepts)

    @cached_property
    def concepts(self) -> Block:
        return Block.of(
            dict.fromkeys(map(_concept_feature, self.concept_list.read_tokens(tokens)), 1.0)
            for tokens in self._tokens()
        )

    @cached_property
    def semantic(self) -> Block:
        """Empath's categories and pronouns with their negated variants, VADER's sentiment, and the concepts."""
        scores = Block.of(_category_shares(tokens.words) | _sentiment(tokens.text) for tokens in self._tokens())
        return scores.beside(self.concepts)
