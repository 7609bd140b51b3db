"""Finds coded concepts in a note: our own list, or a clinic's table of codes and terms."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from crisis_alert.errors import CrisisAlertError
from crisis_alert.files.tables import read_table
from crisis_alert.notes.context import Context, Experiencer
from crisis_alert.notes.phrases import Found, Phrases, Tokens, outermost, spellings
from crisis_alert.notes.signs import denied_by_sign

_IGNORED = ""
_ABBREVIATION_LETTERS = 3
# After these, "si" and "hi" are abbreviations even in lower case.
_BEFORE_ABBREVIATION = frozenset(["denies", "denied", "no", "endorses", "endorsed", "passive", "active", "/", "+"])
_CODE_COLUMNS = ("code", "concept", "cui")
_TERM_COLUMNS = ("term", "str")


class Mention(NamedTuple):
    concept: str
    mention: str
    negated: bool
    historical: bool
    experiencer: Experiencer


class _Term(NamedTuple):
    code: str
    abbreviation: bool


@dataclass(frozen=True)
class ConceptList:
    terms: list[tuple[str, str]]
    """Code and term."""
    curated: list[str]
    """The risk and protective factors, which the forest always gets."""
    about_the_patient: list[str]

    @classmethod
    def built_in(cls) -> ConceptList:
        data = tomllib.loads(files(__package__).joinpath("concepts.toml").read_text("utf-8"))
        curated = data["risk"] | data["protective"]
        terms = [
            (code, term)
            for code, patterns in (curated | {_IGNORED: data["ignored"]}).items()
            for pattern in patterns
            for term in spellings(pattern)
        ]
        return cls(terms, list(curated), data["about_the_patient"])

    @classmethod
    def read(cls, path: Path) -> ConceptList:
        """A table of `code,term`, where a `kind` of risk or protective marks a curated factor."""
        table = read_table(path, [_CODE_COLUMNS, _TERM_COLUMNS])
        codes, terms = (
            table.parse(next(name for name in names if name in table), _named)
            for names in (_CODE_COLUMNS, _TERM_COLUMNS)
        )
        if not terms:
            raise CrisisAlertError(f"{path}: has a header and no terms")
        kinds = table.texts("kind") if "kind" in table else []
        curated = {
            code for code, kind in zip(codes, kinds, strict=False) if kind.strip().lower() in ("risk", "protective")
        }
        return cls(list(zip(codes, terms, strict=True)), sorted(curated), [])

    @cached_property
    def _phrases(self) -> Phrases[_Term]:
        phrases: Phrases[_Term] = Phrases()
        for code, term in self.terms:
            phrases.add(term, _Term(code, term.isupper() and len(term) <= _ABBREVIATION_LETTERS))
        return phrases

    def find(self, text: str, *, nested: bool = False) -> list[Mention]:
        """The longest term wins. With `nested`, "chest pain" is also a mention of "pain"."""
        return self.read_tokens(Tokens.of(text), nested=nested)

    def read_tokens(self, tokens: Tokens, *, nested: bool = False) -> list[Mention]:
        found = [
            match for phrase in self._phrases.find_all(tokens.words) if (match := _as_typed(phrase, tokens)).meanings
        ]
        if not found:
            return []
        longest = outermost(found)
        context = Context(tokens.words, [] if nested else [(start, end) for start, end, _ in longest])
        denied = denied_by_sign(tokens.text)
        return [
            mention
            for start, end, codes in (found if nested else longest)
            for mention in self._mentions(codes, tokens, context, start, end, denied)
        ]

    def _mentions(
        self, codes: list[str], tokens: Tokens, context: Context, start: int, end: int, denied: set[int]
    ) -> Iterable[Mention]:
        negated = tokens.spans[start][0] in denied or context.negated(start, end)
        historical = context.historical(start, end)
        first_person = not {"i", "my", "myself"}.isdisjoint(tokens.words[start:end])
        for code in filter(None, codes):
            own = first_person or code in self.about_the_patient
            experiencer = Experiencer.PATIENT if own else context.experiencer(start, end)
            yield Mention(code, tokens.typed(start, end), negated, historical, experiencer)


def _named(cell: str) -> str:
    if not any(map(str.isalnum, cell)):
        raise ValueError("must not be empty")
    return cell.strip()


def _as_typed(phrase: Found[_Term], tokens: Tokens) -> Found[str]:
    """The codes that a phrase has where it stands: "Hi" is a greeting."""
    start, end, terms = phrase
    abbreviated = (
        tokens.typed(start, end).rstrip("s").isupper()
        or not _BEFORE_ABBREVIATION.isdisjoint(tokens.words[max(0, start - 1) : start])
        or tokens.words[end : end + 1] == ["/"]
    )
    return Found(start, end, list(dict.fromkeys(term.code for term in terms if abbreviated or not term.abbreviation)))
