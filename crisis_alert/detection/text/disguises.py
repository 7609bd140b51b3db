"""Undoes the ways in which a word is hidden: styled, masked or spaced letters, slang, emoji and dictation slips."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path

from crisis_alert.detection.text.draft import Draft, Rewrite
from crisis_alert.detection.text.lexicon import COMMONEST, KEYWORDS, is_word, vocabulary

# Small capitals, and letters that are raised, circled, squared, bold or full-width.
_STYLED = "ɢɪɴʀʏʙʜʟǫғᴀ-ᵪꜰꜱꞯ⒜-ⓩＡ-Ｚａ-ｚ\U0001d400-\U0001d6a3\U0001f130-\U0001f189"
_FLAG_LETTERS = "\U0001f1e6-\U0001f1ff"
_LOOKALIKES = dict(zip("аеорсухіѕкмтԁӏαειοκνυτρ", "aeopcyxiskmtdlaeiokvutp", strict=True))
_LOOKALIKE = f"[{''.join(_LOOKALIKES)}]"
_STYLED_LETTER = re.compile(
    # Two regional letters in a row are a flag, and a Greek or Cyrillic letter belongs unless a Latin one is beside it.
    rf"[{_STYLED}]\ufe0f?|(?<![{_FLAG_LETTERS}])[{_FLAG_LETTERS}](?![{_FLAG_LETTERS}])"
    rf"|(?<=[a-zA-Z]){_LOOKALIKE}++|(?<!{_LOOKALIKE}){_LOOKALIKE}++(?=[a-zA-Z])"
)


def _plain_letters(styled: re.Match[str]) -> str:
    letter = styled[0][0]
    if letter in _LOOKALIKES:
        return "".join(map(_LOOKALIKES.__getitem__, styled[0]))
    last_word = unicodedata.name(letter, "").rpartition(" ")[2]
    return {"ǫ": "q", "ғ": "f"}.get(letter) or (last_word.lower() if len(last_word) == 1 else styled[0])


_STANDS_FOR = {"0": "o", "1": "[il]", "3": "e", "4": "a", "5": "s", "7": "t", "9": "g", "@": "a", "$": "s", "€": "e"}
_STANDS_FOR |= {"!": "[il]", "|": "[il]", "¡": "i", "*": ".", "#": ".", "_": ".?", "/": ".?", "-": ".?", ".": ".?"}
_MASKS = re.escape("".join(_STANDS_FOR))
_MASKED_WORD = re.compile(rf"(?<![\w{_MASKS}])[a-z{_MASKS}]{{2,24}}+(?!\w)", re.IGNORECASE)
_NOT_MASKED = re.compile(
    r"[a-z]+|[^a-z]+|[$#]?\d+(?:s|st|th|[ap]?m|h|d|g|k|t|x|mg|ml|mo|hr|lb|ish)|[bdt][1-9]|[sdfbch]\*{3}"
)
_MASK_BY_LETTER = re.compile(r"[a-z][\d@$€|¡*#_]|[\d@$€|¡][a-z]|[a-z][!/.-][a-z]")
_JOINED = re.compile(r"[-/._]")


def _unmasked(match: re.Match[str]) -> str:
    typed = match[0].rstrip("!.-/").lstrip("-./")
    if typed[:1] in "*_" and typed[:1] == typed[-1:]:  # Emphasis, as in *really*.
        typed = typed.strip("*_")
    word = typed.lower()
    if not word or _NOT_MASKED.fullmatch(word) or is_word(word):
        return match[0]
    if len(parts := _JOINED.split(word)) > 1 and all(len(part) > 2 and is_word(part) for part in parts):
        return match[0]
    # A symbol that could stand for any letter would fit too many ordinary words.
    vague = any(_STANDS_FOR.get(mark, "").startswith(".") for mark in word)
    pattern = "".join(_STANDS_FOR.get(mark, mark) for mark in word)
    found = word[0] not in "*#_" and re.search(f" ({pattern}) ", _word_line(vague))
    return match[0].replace(typed, found[1]) if found and not (vague and word[-1].isdigit()) else match[0]


def _is_masked(word: str) -> bool:
    return bool(_MASK_BY_LETTER.search(word)) and _MASKED_WORD.sub(_unmasked, word) != word


@cache
def _word_line(keywords_only: bool) -> str:
    return " ".join(["", *KEYWORDS, *(() if keywords_only else vocabulary()), ""])


_SPACED = re.compile(r"(?<![\w'’])[a-z](?:[ .*_/·•\n-]{1,3}[a-z](?![\w'’])){2,80}", re.IGNORECASE)
_RUN_TOGETHER = re.compile(r"\b[a-z]{8,40}\b", re.IGNORECASE)
_LONGEST_WORD = 14


def _joined(match: re.Match[str]) -> str:
    """Letters as the fewest words that they spell, if one of those is a crisis word."""
    if match[0].isalpha() and is_word(match[0].lower()):
        return match[0]
    letters = "".join(filter(str.isalpha, match[0].lower()))
    best: dict[int, list[str]] = {0: []}
    for end in range(1, len(letters) + 1):
        starts = range(max(0, end - _LONGEST_WORD), end)
        if ways := [[*best[at], letters[at:end]] for at in starts if at in best and letters[at:end] in vocabulary()]:
            best[end] = min(ways, key=len)
    words = best.get(len(letters), [])
    telling = not match[0].isalpha() or (len(words) > 1 and not {*KEYWORDS}.isdisjoint(words))
    return " ".join(words) if telling and any(len(word) > 2 for word in words) else match[0]


def _spellings(phrase: str) -> list[str]:
    return ["".join(parts) for parts in product(*(part.split("|") for part in re.split(r"[()]", phrase)))]


_PHRASES = {
    spelling: meaning
    for table in tomllib.loads(Path(__file__).with_name("disguises.toml").read_text("utf-8")).values()
    for meaning, phrases in table.items()
    for phrase in phrases
    for spelling in _spellings(phrase)
}
_PUNCTUATION = str.maketrans("’-" + (marks := '.,;:!?()"“”*'), "'" + " " * (1 + len(marks)))


def _by_cue() -> dict[str, list[tuple[list[str], str]]]:
    """Each phrase's words and meaning, longest first, under a word of it that is not among the commonest."""
    phrases = defaultdict(list)
    for phrase in sorted(_PHRASES, key=len, reverse=True):
        words = phrase.translate(_PUNCTUATION).split()
        phrases[min(words, key=lambda word: (word in COMMONEST, word in KEYWORDS))].append((words, _PHRASES[phrase]))
    return phrases


_PHRASES_BY_CUE = _by_cue()


def _replace_phrases(draft: Draft) -> None:
    present = set(draft.text.lower().translate(_PUNCTUATION).split())
    phrases = [each for cue in present & _PHRASES_BY_CUE.keys() for each in _PHRASES_BY_CUE[cue]]
    fitting = [(words, meaning) for words, meaning in phrases if present.issuperset(words)]
    for words, meaning in sorted(fitting, key=lambda each: (-len(" ".join(each[0])), each)):
        pattern = re.compile(rf"\b{'[ -]'.join(words)}\b(?![*!@#]\w)".replace("'", "['’]"), re.IGNORECASE)
        draft.replace((match.span(), meaning) for match in pattern.finditer(draft.text))


_DEATH = "⚰🪦💀☠"
_EMOJI_VERBS = dict.fromkeys(_DEATH, "kill") | {"🔪": "cut", "✂": "cut", "🪒": "cut", "🔫": "shoot", "🪢": "hang"}
_EMOJI = f"{''.join(_EMOJI_VERBS)}💊"
_EMOJI_WORD = re.compile(
    r"(?:\b(?P<before>(?:to|wanna|rather|gonna) be|wish i (?:was|were)|better off|want to|wanna|my|the|of) ?)?"
    rf"(?P<emoji>[{_EMOJI}])[{_EMOJI}\ufe0f]*(?= ?(?P<object>myself|my (?:arm|wrist|thigh|leg)))?",
    re.IGNORECASE,
)


def _emoji_as_word(match: re.Match[str]) -> str:
    """Only where the sentence lacks that word. A skull after a whole sentence is laughter."""
    before, emoji = match["before"] or "", match["emoji"]
    if emoji == "💊":
        word = before and "pills"
    elif match["object"]:
        word = _EMOJI_VERBS[emoji]
    elif emoji in _DEATH and before.lower() not in ("", "my", "the", "of"):
        word = "die" if before.lower() in ("want to", "wanna") else "dead"
    else:
        word = ""
    return f"{before} {word} " if word else match[0]


_COUNT = r"\d[\d.,]*|one|two|three|four|five|six|seven|eight|nine|ten|\w+teen|twenty|thirty|forty|fifty|hundred"
_KMS = re.compile(
    rf"\b(?:(?P<two>2|two) kms|(?:{_COUNT}|many|few|several|couple(?: of)?|(?:lots?|number|hundreds) of|more|extra|the|"
    r"those|these|in|some|my|daily|total) ?kms(?! (?:thought|urge|feeling|joke|mood|idea|thing))|"
    r"kms(?= (?:away|apart|per|walked|driven|travell?ed|(?:a|an|each) (?:day|week|hour))\b|/h))\b",
    re.IGNORECASE,
)
_TRAVEL = re.compile(
    r"\b(?:walk|ran\b|run|jog|dr[io]v|r[io]de|cycl|bik|sw[ia]m|hik|row|did|manag|only|liv|away|far\b|from|each way)",
    re.IGNORECASE,
)
_MEANS_TO = re.compile(r"\b(?:want\w*|wanna|going|gonna|need|ready|tr[yi]\w+|how|me|(?:m|am) a?bout) $", re.IGNORECASE)


def _as_distance(match: re.Match[str]) -> str:
    """Elsewhere "kms" is "kill myself". In "i want 2 kms", the 2 is "to"."""
    before = match.string[max(0, match.start() - 30) : match.start()]
    around = before + match.string[match.end() : match.end() + 30]
    return match[0] if match["two"] and (_MEANS_TO.search(before) or not _TRAVEL.search(around)) else match[0][:-1]


def _rewrite(cue: str, pattern: re.Pattern[str], rewrite: Callable[[re.Match[str]], str]) -> Rewrite:
    return Rewrite(re.compile(cue).search, lambda draft: draft.sub(pattern, rewrite))


DISGUISES = (
    _rewrite(_STYLED_LETTER.pattern, _STYLED_LETTER, _plain_letters),
    _rewrite(r"^\W?[c-hlmopst]\W?$|(?<![\w'])[a-z]\W[a-z]\W[a-z](?![\w'])", _SPACED, _joined),
    Rewrite(_is_masked, lambda draft: draft.sub(_MASKED_WORD, _unmasked)),
    _rewrite(r"(?:kill|cut|hurt|end|hang)my|(?:to|na)die|bedead|enditall", _RUN_TOGETHER, _joined),
    Rewrite(lambda word: not _PHRASES_BY_CUE.keys().isdisjoint(word.translate(_PUNCTUATION).split()), _replace_phrases),
    _rewrite(f"[{_EMOJI}]", _EMOJI_WORD, _emoji_as_word),
    _rewrite("kms", _KMS, _as_distance),
)
