"""Undoes what an export does to a text: line breaks spelt as escapes, and UTF-8 that was read as Windows-1252."""

import re

from crisis_alert.detection.text.draft import Rewrite
from crisis_alert.detection.text.lexicon import is_word

# As databases write them in tab-separated files, JSON in a string that is encoded twice, and Excel in a cell.
_ESCAPE = re.compile(
    r"\\{1,2}(?P<letter>[nrt])|\\{1,2}u(?P<code>[02][0-9a-f]{3})|_x(?P<excel>000[9ad])_", re.IGNORECASE
)
_SPACES = {"n": "\n", "r": "\r", "t": "\t"}
_AFTER_A_WORD = re.compile(r"(?<=[^\W\d])\\([a-z]{3,20})\b")
_MISREAD = r"[ÂÃâð][^\x00-\x7f]"
_MISREAD_WORD = re.compile(rf"(?<!\S)(?=\S{{0,60}}{_MISREAD})\S{{2,120}}")


def _unescaped(escape: re.Match[str]) -> str:
    if escape["letter"]:
        # In "can\not", the backslash was typed for a slash.
        if (word := _AFTER_A_WORD.match(escape.string, escape.start())) and is_word(word[1]):
            return escape[0]
        return _SPACES.get(escape["letter"], escape[0])
    return chr(int(escape["code"] or escape["excel"], 16))


def _reread(word: re.Match[str]) -> str:
    from ftfy import fix_encoding  # Few texts need it, and it is slow to import.

    return fix_encoding(word[0])


GARBLING = (
    Rewrite(_ESCAPE.search, lambda draft: draft.sub(_ESCAPE, _unescaped)),
    Rewrite(re.compile(_MISREAD, re.IGNORECASE).search, lambda draft: draft.sub(_MISREAD_WORD, _reread)),
)
