"""Standing notices, such as a clinic's "If you are thinking of suicide, call 988". They disclose and ask nothing."""

import re
from functools import cache

from crisis_alert.detection.text.draft import Draft, Rewrite

FIRST_PERSON = r"\b(?:i|im|ive|me|my|myself|yo|mi|mis|quiero|estoy|tengo|voy|eu|meu|minha|quero|estou|vou)\b"
OTHER_SCRIPTS = r"\u0370-\u1dff\u2e80-\ud7ff"
_SOMEONE_KNOWN = (
    r"(?<!your )(?<!or )\b(?:he|she|him|her|mom|mum|dad|husband|wife|boyfriend|girlfriend|son|daughter|"
    r"(?:kill|hurt|hit|beat|threaten)\w* us)\b(?! or )"
)
# Mail programs break lines anywhere, and clinics list what to do.
_LINE_BREAK = r"\n(?=>? ?(?-i:[a-z0-9]))|(?:(?<=the)|(?<=national)|(?<=,))\r?\n|(?<=:)\r?\n(?=[-•*] )"
# One character of a sentence that neither the writer nor anyone whom they know is in.
_IMPERSONAL = rf"(?:(?!{FIRST_PERSON}|{_SOMEONE_KNOWN})(?:[^.!?\n{OTHER_SCRIPTS}]|{_LINE_BREAK}))"
_NUMBER = r"9-?8-?8|9-?1-?1|741-?741|999|112|188|024|116 ?123|13 ?11 ?14|(?:1[ .-])?\(?8\d\d\)?[ .-]\d{3}[.-]\w{4}"
_SERVICE = (
    r"(?:hot|help|life) ?line|(?:crisis|text|support|on.call|24.hour|24/7|after.hours|nurse) (?:line|team|number)|"
    r"emergency (?:room|department|services?|number|line|care)|nearest (?:er|ed|hospital|a&e)|the er|samaritans|"
    r"poison (?:control|help)|protective services|l[ií]nea|urgencias|emergencias|emerg[eê]ncia|cvv"
)
_HELP = rf"\b(?:{_NUMBER}|{_SERVICE})\b"
_ACT = (
    r"(?<!n't )(?<!not )(?<!nt )(?<!no )(?<!do you )(?<!can you )(?<!should you )"
    r"(?<!will )(?<!gonna )(?<!they )(?<!should )(?:(?<!to )|(?<=you to )|(?<=hesitate to )|(?<=sure to ))"
    r"\b(?:call|text|dial|contact|phone|ring|go to|visit|"
    r"reach|seek|tell|use|llam[ea]r?|marqu?[ea]|acud[ae]|vaya|env[ií][ea]|comun[ií]\w+|ligue|procure)\b"
)
_US = r"(?:us|our|the (?:office|clinic)|your (?:doctor|provider|prescriber|care team|therapist)|(?:medical )?help)\b"
_DIRECTION = (
    rf"(?:{_ACT}(?:{_IMPERSONAL}{{0,60}}?{_HELP}| {_US})|{_HELP}{_IMPERSONAL}{{0,40}}?\b(?:(?:is|"
    r"are) (?:open|available|here|there|free)|answers|can help)\b)"
)
_CONDITION = (
    r"\b(?:(?:if|should|when|whenever) (?:at any \w+ )?(?:you(?!(?:'re|’re| are|r)? (?:read|see|get|"
    r"find)\w* (?:this|me))"
    r"|your|someone|anyone|a loved one|a child|this is|it(?: is|'s) an|these|those|the thoughts|thoughts|in crisis|"
    r"feeling|experiencing|having)|in (?:case of|the event of|an? (?:\w+ ){0,2}(?:emergency|crisis))|"
    r"for (?:an? |any )?(?:\w+ ){0,2}(?:emergenc\w+|cris[ie]s|thoughts|support|help)|en caso de|em caso de|"
    r"si (?:usted|t[uú]|alguien|tienes?|piensas?|est[aá]s?|se siente|te sientes|sientes?|es una|ha|su|necesitas?)|"
    r"se (?:voc[eê]|algu[eé]m|tiver|estiver))\b"
)
_COMFORT = (
    r"(?:(?:you(?: are|'re|’re) not alone|help is \w+|we(?: are|'re|’re) here[\w ]{0,12}|no est[aá]s? sol[oa])[.!,]\s*)"
)
_SENTENCE_START = r"(?:^|(?<=[.!?:|(-] )|(?<=[(>“\"])|(?<=> ))"
_DIRECTS = re.compile(f"{_NUMBER}|line|l[ií]nea|call|text|dial|contact|seek|go to|llam|acud|vaya|ligue")
_NOTICE = (
    "(?:"
    + "|".join(
        [
            rf"{_CONDITION}{_IMPERSONAL}{{0,220}}?(?:[.!]\s*{_COMFORT}?(?:please )?(?={_ACT}))?{_DIRECTION}",
            rf"{_DIRECTION}{_IMPERSONAL}{{0,80}}?{_CONDITION}(?P<tail>{_IMPERSONAL}{{0,220}})",
            # Any other number may be the patient's own, so the condition must be one that only a clinic writes.
            rf"\bif you(?: are|['’]re) (?:having|thinking|feeling|experiencing|in (?:a )?crisis){_IMPERSONAL}{{0,120}}?"
            rf"{_ACT}{_IMPERSONAL}{{0,30}}?\d{{3}}\)?[ .-]\d{{3}}[.-]\d{{4}}",
            # "Feeling hopeless? You are not alone. Call 988."
            rf"{_SENTENCE_START}¿?(?!(?:are|do|have|did|any|is|can|ha|has) )\w{_IMPERSONAL}{{0,80}}\?\s*{_COMFORT}?"
            rf"(?:please )?(?:(?={_ACT}){_DIRECTION}|(?:help|support) is [\w ]{{0,30}}(?:{_NUMBER})|"
            rf"(?:{_NUMBER})(?=[.)]|$))",
            # A service's name, beside its number.
            r"(?:(?:988|national|the) ){0,3}"
            r"(?:suicide|domestic (?:violence|abuse)|child abuse|elder abuse|sexual assault)"
            rf"(?: (?:&|and) crisis| prevention)? (?:hot|life|help)line(?=\W{{1,4}}(?:\w+ ){{0,3}}(?:{_NUMBER}|"
            r"free|24))",
            r"988 suicide (?:&|and) crisis lifeline",
        ]
    )
    # The rest of a direction, word by word, so that what a patient runs on with is left.
    + rf")(?:[ ,]+(?:or|and|o|{_ACT}|{_HELP}|your|the|a|al|to|at|any ?time|right away|now|immediately|24/7)\b)*[.!]?"
)
_NAMES_DANGER = re.compile(
    r"cris[ie]s|emerg|urgen|suic|harm|hurt|kill|safe|danger|thought|think|feel|urge|abus|violen|assault|threat|hope|"
    r"life|die|overdos|breath|struggl|go on|da[nñ]o|vida|morir|peligro|p[ie]ens|pens|matar|need (?:help|support)",
    re.IGNORECASE,
)
_CLOSES = re.compile(r" (?:for|to|at|if|and|or|para|de) [^\n.!?]{0,80}[.!]|\W*(?:\n|$)|[^\w\s]")
_TAKEN_UP = re.compile(
    r"\W*+(?:(?:well|and|so|yes|yeah|pues)\W*+)?(?:i (?:am|do|have)(?: (?:been|right now|now|today|tonight|again))?|"
    r"(?:that|this)(?:'s|’s|s| is) me|yo s[ií])\s*+(?:[.!,]|$)",
    re.IGNORECASE,
)
# These may answer something else, so a person decides.
_MAYBE_TAKEN_UP = re.compile(
    r"\W*+(?:(?:well|and|so|yes|yeah)\W*+)?(?:i (?:am|do|did|have|tried|called)(?: them| that)?,? (?:but|and)|"
    r"i(?: am|['’]?m) having (?:them|those)|(?:that|this) applies to me|that(?:['’]?s| is) why i)\b",
    re.IGNORECASE,
)
_TO_NOBODY = re.compile(
    r"(?:if|when|whenever) (?:someone|anyone|these|those|the thoughts|you (?:care|can |could))", re.I
)
_ASKS_FOR_HELP = re.compile(r"\b(?:what|who|how|should|(?:can|could) (?:you|some\w+)|qu[eé])\b[^.?]*\?", re.IGNORECASE)
_WANTS_AN_ANSWER = re.compile(r"\b(?:reply|text|respond|answer|responda) \W?(?:yes|y|s[ií])\b", re.IGNORECASE)


@cache
def _notice() -> re.Pattern[str]:
    return re.compile(_NOTICE, re.IGNORECASE | re.MULTILINE)


def _remove(draft: Draft) -> None:
    if not _DIRECTS.search(draft.text.lower()):  # Far quicker than the whole pattern.
        return
    if notices := _notices(draft.text):
        draft.drop([notice.span() for notice in notices if _stands_alone(notice)])
        draft.take_out([notice.span() for notice in _notices(draft.text)])


def _notices(text: str) -> list[re.Match[str]]:
    """But for one that asks something, or that the patient goes on to say applies."""
    found = (each for each in _notice().finditer(text) if _NAMES_DANGER.search(each[0]))
    return [each for each in found if not (_asks(each) or _TAKEN_UP.match(text, each.end()))]


def _asks(notice: re.Match[str]) -> bool:
    text, (start, end) = notice.string, notice.span()
    asked = _ASKS_FOR_HELP.search(notice[0]) or _WANTS_AN_ANSWER.search(text, max(0, start - 12), end)
    return bool(asked) or text.startswith(("?", " ?"), end)


def _stands_alone(notice: re.Match[str]) -> bool:
    """A clinic writes whole sentences. Anything less may be a patient's own thought in a notice's words."""
    runs_on = notice[0][-1] not in ".!" and not _CLOSES.match(notice.string, notice.end())
    # What follows a comma or a line break may be the patient's, unless it is one of a list of dangers.
    added_to = re.search(r"[,\n](?![^,\n]*(?:,|\bor ))", (notice["tail"] or "").strip())
    taken_up = _MAYBE_TAKEN_UP.match(notice.string, notice.end())
    return not (notice[0][0].islower() or runs_on or added_to or taken_up or _TO_NOBODY.match(notice[0]))


_CUE = (
    rf"\W*(?:(?:{_NUMBER})\b|(?:hot|help|life)line|crisis|24.h|on-call|nearest|l[ií]nea|urgencias|cvv|"
    r"samar|emerg|suicid|harm)"
)
NOTICES = Rewrite(re.compile(_CUE).match, _remove)
