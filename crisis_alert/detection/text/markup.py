"""HTML tags and entities. Servers do not say whether a body is HTML or plain text, and some hold both."""

import re
from html import unescape

from crisis_alert.detection.text.draft import Draft, Rewrite

_BREAKS = (
    "p|div|br|hr|li|ul|ol|dl|dt|dd|tr|td|th|table|thead|tbody|tfoot|col|colgroup|caption|h[1-6]|blockquote|pre|html|"
    "head|title|body|meta|link|figure|figcaption|section|article|header|footer|main|nav|aside|center|details|summary|"
    "label|time"
)
_INLINE = (
    "a|b|i|u|s|q|em|strong|span|font|sub|sup|small|big|mark|code|tt|kbd|strike|del|ins|abbr|cite|wbr|nobr|"
    "bdi|picture|source|o:p"
)
_MEDIA = "img|video|audio|svg|iframe|embed|object"
# An attribute with no value looks like a word, so it must be one of HTML's own, or a made-up one such as `data-x`.
_FLAG = (
    r"(?:alt|title|class|style|id|href|src|controls|autoplay|muted|loop|playsinline|download|nowrap|noshade|hidden|"
    r"contenteditable|allowfullscreen|(?:data-|aria-|v-|ng-|_)[\w:-]++)(?![\w-])"
)
_ATTRIBUTES = r"""(?:\s++[\w:-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++)|\s++""" + _FLAG + ")*+"
# What editors and mail programs leave behind. A comment of several words stays, since a patient may have typed it.
_UNSEEN = (
    r"<!--\s*+(?:[\w/$?!.:=\[\]]*+|\[if [^<>]{1,40}\]>?)\s*+-->|<!doctype html[^<>]{0,200}>|"
    r"<style[^<>]{0,200}>(?:\s*+<!--)?[^<{]*+\{[^<]*+</style>"
)
# An HTML parser would take "<i want to die>" for a tag and drop it. Only known, well-formed tags match here.
TAG = re.compile(
    rf"</?(?:(?P<gap>{_BREAKS})|(?P<media>{_MEDIA})|{_INLINE}){_ATTRIBUTES}\s*+/?>|{_UNSEEN}", re.IGNORECASE
)
ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});")


def character(entity: re.Match[str]) -> str:
    return unescape(entity[0]).replace("\xa0", " ")


def _strip(draft: Draft) -> None:
    for _ in range(2):  # Some servers escape twice, which gives "&amp;#39;".
        draft.sub(ENTITY, character)
    draft.sub(TAG, lambda tag: "\n" if tag["gap"] or tag["media"] else "")


MARKUP = Rewrite(re.compile(r"<[/!a-z]|&[#a-z]").search, _strip)
