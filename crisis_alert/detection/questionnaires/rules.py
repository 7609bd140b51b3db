"""The rules for questionnaires: the packaged ones, with a clinic's own laid over them."""

import math
import re
import tomllib
from collections.abc import Container, Iterable, Sequence
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from crisis_alert.detection.assessment import Category
from crisis_alert.errors import CrisisAlertError

ANY = "any"
"""The scale of an item that takes every answer."""
YES_NO = "yes_no"
_LOINC = re.compile(r"\d{3,7}-\d")
_URL = re.compile(r"://|(?:^|/)Questionnaire/")
_PERIOD = re.compile(r"(\d)[\W_]+((?:day|week|wk|month|mo|year|yr)s?)(?![a-z]|[\W_]*\d)", re.IGNORECASE)
_LONGEST_NAME = 300


def spelling(name: str) -> str:
    """What two spellings of one name share: "PHQ-9" and "phq_9" are both `phq9`."""
    return re.sub(r"[\W_]+", "", name.casefold())


class _Rule(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Item(_Rule):
    ids: tuple[str, ...] = ()
    about: str = ""
    scale: str | None = None
    alert_from: float | None = None
    imminent_from: float | None = None
    category: Category = Category.SUICIDE
    required: bool = False
    unless: tuple[str, ...] = ()

    @property
    def can_alert(self) -> bool:
        return self.alert_from is not None or self.imminent_from is not None

    @property
    def codes(self) -> list[str]:
        """Its LOINC codes, which mean the same on any form."""
        return [name for name in self.ids if _LOINC.fullmatch(name)]


class Namesake(_Rule):
    """Another form that goes by an instrument's name, so that only its answers tell the two apart."""

    name: re.Pattern[str]
    """The whole of its name, as `spelling` gives it."""
    answers: tuple[str, ...]
    at_least: int
    """It has this many of those answers, to items that no rule knows."""
    unless: re.Pattern[str]
    """With this anywhere in it, the form is the instrument."""

    def fits(self, names: Sequence[str], unknown_answers: Iterable[Sequence[str]], words: Iterable[str]) -> bool:
        if not any(self.name.fullmatch("".join(_words(name))) for name in names):
            return False
        own = set(map(spelling, self.answers))
        count = sum(not own.isdisjoint(map(spelling, values)) for values in unknown_answers)
        return count >= self.at_least and not any(self.unless.search(it.replace("_", " ")) for it in (*names, *words))


class Instrument(_Rule):
    title: str
    names: tuple[str, ...] = ()
    unlike: tuple[str, ...] = ()
    """A form with one of these in its name is another instrument."""
    namesake: Namesake | None = None
    scale: str = YES_NO
    summed: int = 0
    """The total is the sum of items 1 to this."""
    items: dict[str, Item] = {}

    @property
    def can_alert(self) -> bool:
        return any(item.can_alert for item in self.items.values())

    def number_of(self, name: str) -> str | None:
        """The item that a `linkId`, a code or a column names, such as `/44260-8`, `9`, `q9` or `phq9_9`."""
        for part in (name, name.rpartition("/")[2]):
            if number := self._by_id.get(spelling(part)):
                return number
            if found := self._numbered.fullmatch(part[:_LONGEST_NAME].strip().replace("_", "-")):
                return self._by_number.get(spelling(found[1]))
        return None

    @cached_property
    def _by_id(self) -> dict[str, str]:
        return {spelling(name): number for number, item in self.items.items() for name in item.ids}

    @cached_property
    def _by_number(self) -> dict[str, str]:
        return {spelling(number): number for number in self.items}

    @cached_property
    def _numbered(self) -> re.Pattern[str]:
        title = spelling(self.title)
        prefixes = "|".join(r"\W?".join(name) for name in (title, title.rstrip("0123456789")))
        numbers = "|".join(re.escape(number.replace("_", "-")) for number in self.items) or "(?!)"
        return re.compile(rf"(?:{prefixes})?[-. ]?(?:(?:q|question|item)[-. ]?)?0?({numbers})", re.IGNORECASE)


class Rules(_Rule):
    ignore: tuple[str, ...]
    scales: dict[str, dict[int, tuple[str, ...]]]
    forms: dict[str, Instrument]

    @model_validator(mode="after")
    def _scales_exist(self) -> Self:
        for form in self.forms.values():
            for scale in {form.scale, *(item.scale or ANY for item in form.items.values())} - {ANY, *self.scales}:
                raise ValueError(f"{form.title} uses the scale {scale}, which is not under [scales]")
        return self

    @model_validator(mode="after")
    def _limits_can_be_reached(self) -> Self:
        for form in self.forms.values():
            for number, item in form.items.items():
                scale = self.scales.get(item.scale or form.scale) if number != "total" else None
                limits = (item.alert_from, item.imminent_from)
                if scale and any(limit and max(scale) < limit < math.inf for limit in limits):
                    where = f"item {number} of {form.title}"
                    raise ValueError(f"{where} has a limit above its scale's top, {max(scale)}. For never, write inf")
        return self

    @model_validator(mode="after")
    def _no_form_hides_another(self) -> Self:
        for key, form in self.forms.items():
            for name in (key, form.title, *form.names):
                if form.can_alert and not self._by_name[spelling(name)].can_alert:
                    raise ValueError(
                        f"a second form is named {name}. To change {form.title}, write under [forms.{key}]"
                    )
        return self

    def possible(self, names: Iterable[str]) -> list[Instrument]:
        """Those that a form's names do not rule out."""
        # The number in "ASQ 3 month follow-up" is a time, and does not make it an ASQ-3.
        phrases = _phrases(_PERIOD.sub(r"\1\2", _bare(name)) for name in names)
        return [form for form in self.forms.values() if phrases.isdisjoint(map(spelling, form.unlike))]

    def instruments(self, names: Sequence[str]) -> list[Instrument]:
        """Those that a name, a title or a URL is about, in order."""
        possible = self.possible(names)
        known = {name: form for name, form in self._by_name.items() if form in possible}
        found = (known[phrase] for name in names for phrase in _known_phrases(name, known))
        return list({form.title: form for form in found}.values())

    def ignores(self, names: Iterable[str]) -> bool:
        return bool(_phrases(names) & set(map(spelling, self.ignore)))

    def item(
        self, names: Sequence[str], named: Sequence[Instrument] = (), possible: Sequence[Instrument] = ()
    ) -> tuple[Instrument, str] | None:
        """Of a named instrument, or of any that the item's own name or code gives: one form often holds several."""
        for name in names:
            spelt = spelling(name.rpartition("/")[2])
            for form in (*named, *(it for it in possible if spelt.startswith(spelling(it.title)))):
                if number := form.number_of(name):
                    return form, number
        return next(filter(None, (self._by_code.get(name.rpartition("/")[2]) for name in names)), None)

    @property
    def codes(self) -> list[str]:
        """Those of the Observations that are worth a poll: panels, totals and items that can alert."""
        forms = [form for form in self.forms.values() if form.can_alert]
        items = [item for form in forms for number, item in form.items.items() if item.can_alert or number == "total"]
        panels = [name for form in forms for name in form.names if _LOINC.fullmatch(name)]
        return sorted({*panels, *(code for item in items for code in item.codes)})

    @cached_property
    def _by_name(self) -> dict[str, Instrument]:
        return {spelling(name): form for key, form in self.forms.items() for name in (key, form.title, *form.names)}

    @cached_property
    def _by_code(self) -> dict[str, tuple[Instrument, str]]:
        items = ((form, number, item) for form in reversed(self.forms.values()) for number, item in form.items.items())
        return {code: (form, number) for form, number, item in items for code in item.codes}


def _bare(name: str) -> str:
    """Without the version that may end a URL."""
    return name[:_LONGEST_NAME].partition("|")[0].partition("/_history")[0]


def _words(name: str) -> list[str]:
    """Of a name, or of a URL's last part."""
    bare = _bare(name)
    return re.findall(r"[^\W_]+", (bare.rstrip("/").rpartition("/")[2] if _URL.search(bare) else bare).casefold())


def _phrases(names: Iterable[str]) -> set[str]:
    """Each name, and each run of words in it."""
    phrases = set()
    for name in names:
        words = _words(name)
        runs = ("".join(words[start:end]) for end in range(1, len(words) + 1) for start in range(end))
        phrases |= {spelling(_bare(name)), *runs}
    return phrases


def _known_phrases(name: str, known: Container[str]) -> list[str]:
    """From left to right. The longest wins, so a PHQ-9A is no PHQ-9."""
    if (whole := spelling(_bare(name))) in known:
        return [whole]
    words, found = _words(name), []
    while words:
        length = next((end for end in range(len(words), 0, -1) if "".join(words[:end]) in known), 0)
        found += ["".join(words[:length])] if length else []
        words = words[length or 1 :]
    return found


@cache
def load_rules(own_file: Path | None = None) -> Rules:
    rules = tomllib.loads(files(__package__).joinpath("rules.toml").read_text(encoding="utf-8"))
    try:
        own = tomllib.loads(own_file.read_text(encoding="utf-8-sig")) if own_file else {}
        return Rules.model_validate(_laid_over(rules, own))
    except ValidationError as error:
        fault = "; ".join(f"{'.'.join(map(str, it['loc']))} {it['msg']}".strip() for it in error.errors())
    except OSError as error:
        fault = error.strerror or "it cannot be read"
    except ValueError as error:
        fault = str(error)
    raise CrisisAlertError(f"QUESTIONNAIRES_FILE {own_file}: {fault}")


def _laid_over(packaged: Any, own: Any) -> Any:
    if isinstance(packaged, dict) and isinstance(own, dict):
        return packaged | {key: _laid_over(packaged.get(key), value) for key, value in own.items()}
    return packaged + own if isinstance(packaged, list) and isinstance(own, list) else own
