"""Sets aside what a message carries that its sender did not say: a mail trail, a reaction's quote, an automatic
reply, a signature or a title. Only a mark that programs write is trusted. Quotation marks or a ">" alone are not,
since patients quote threats, and write lists that way.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

from crisis_alert.detection.text.draft import Draft, Rewrite
from crisis_alert.detection.text.notices import FIRST_PERSON, OTHER_SCRIPTS

_FLAGS = re.IGNORECASE | re.MULTILINE
_I = re.compile(FIRST_PERSON, _FLAGS)
_SENTENCE = re.compile(r"[^\s>](?:[^.!?\n]|[.!?](?=\S))*+[.!?]*")

Discloses = Callable[[str], bool]
"""Whether a text holds an explicit term."""

_A_DATE = (
    r"(?=[^\n.]{0,25}(?:\. )?\d|mon|tue|wed|thu|fri|sat|sun|lun|mar|mi[eé]|jue|vie|s[aá]b|dom|seg|ter|qua|qui|sex)"
)
_HEADER = re.compile(
    rf"(?:(?:^[ \t>]*|(?<=[.!?] ))(?:On|El|Em) {_A_DATE}"
    r"[^\n]{2,200}?(?:\n[^\n]{0,100}?)?\b(?:wrote|escribi[oó]|escreveu) ?:"
    r"|^[ \t>]*(?:-+ ?(?:Original|Forwarded|Mensaje original)[^\n]{0,30}\s+)?(?:From|De): [^\n]{1,200}"
    r"(?:\n[ \t>]*(?:Sent|Date|To|Cc|Subject|Enviado(?: el)?|Fecha|Para|Asunto): [^\n]{0,200}){1,5}"
    r"|^[^\n]{2,80} (?:wrote|escribi[oó]|a écrit) ?:(?=\s*+\n?>)"
    r"|^-+ ?(?:Original message|Mensaje original) ?-+)",
    re.MULTILINE | re.IGNORECASE,
)
_LINE_END = re.compile(r"[ \t\r]*(?:[\n>]|$)")
_STORY = re.compile(r"\A[^\n]*\b(?:I(?!\.)|i|me|my|he|she|they)\b(?![^\n]*[@>])")
_ADDRESSEES = re.compile(r"\n[ \t>]*(?:To|Cc|Para|Subject|Asunto): [^\n]*", re.IGNORECASE)
_SUBJECT = re.compile(r"\n[ \t>]*(?:Subject|Asunto): (?!re:)([^\n]*)", re.IGNORECASE)
_MARKED_LINES = re.compile(r"\s*+(?:(?:^|(?<=: ))[ \t]*>[^\n]*+\s*+)+", re.MULTILINE)
_CLINIC = re.compile(
    r"\bcare\b|team|cl[ií]nic|health|medic|hospital|practice|office|portal|pharmac|nurs|doctor|\bdra?\b|therap|counsel|"
    r"psych|psic|wellness|support|reply|appointment|equipo|salud|sa[uú]de|consult|\b(?:md|np|rn|lcsw|lpc|lmft|phd)\b",
    _FLAGS,
)
_CARE_TALK = r"safety plan|appointment|session|inbox|monitored|confidential|emergenc|prescri|988"
_ADDRESSES_READER = re.compile(rf"\b(?:your?|yourself|we|our|usted|su|sus|voc[eê])\b|\?$|{_CARE_TALK}", _FLAGS)
_OWN = re.compile(r"(?<!call )(?<!tell )(?<!let )(?<!message )\b(?:me|my)\b(?! office)", _FLAGS)
_NO_CLINICIAN_SAYS = re.compile(
    r"\b(?:myself|my life|i feel(?! that| like| it)|our (?:son|daughter|child|kid|baby|mom|dad|mother|father)|"
    r"(?:i|im)\b[^.\n]{0,30}\b(?:die|dead|gone|end it|(?:kill|hurt|hit|beat|strangle|choke|shoot|stab) you))\b",
    _FLAGS,
)


def _sentences(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    return _SENTENCE.finditer(text, start, end)


def _trail(draft: Draft) -> None:
    text, spans, done = draft.text, [], 0
    headers = list(filter(_is_from_a_program, _HEADER.finditer(text)))
    for header, end in zip(headers, [*(each.start() for each in headers[1:]), len(text)], strict=False):
        if header.start() < done:
            continue
        marked = _MARKED_LINES.match(text, header.end())
        done = marked.end() if marked else end
        named, body = bool(_CLINIC.search(_ADDRESSEES.sub("", header[0]))), text[header.end() : done]
        from_clinic = named or bool(re.search(_CARE_TALK, body, _FLAGS) and not _NO_CLINICIAN_SAYS.search(body))
        if marked and from_clinic:
            spans.append((header.start(), done))
        else:
            # Someone else may be threatening the patient, and with no ">" the patient may have written below.
            sentences = _sentences(text, header.end(), done)
            subject = None if from_clinic else _SUBJECT.search(text, *header.span())
            spans.append((header.start(), subject.start(1) if subject else header.end()))
            spans += (sentence.span() for sentence in sentences if _is_staffs(sentence[0], from_clinic))
        if not draft.quoted:
            draft.quoted.append(re.sub(r"(?m)^[ \t]*>+ ?", "", text[header.end() : min(done, end)]))
    draft.take_out(spans)


def _is_from_a_program(header: re.Match[str]) -> bool:
    """A patient who tells a story writes "On Monday he wrote: ..." too."""
    ends_line = _LINE_END.match(header.string, header.end())
    return not _STORY.search(header[0]) and bool(ends_line or _CLINIC.search(header[0]))


def _is_staffs(sentence: str, from_clinic: bool) -> bool:
    if not _ADDRESSES_READER.search(sentence) or _NO_CLINICIAN_SAYS.search(sentence):
        return False
    if _I.search(sentence):
        return from_clinic and bool(re.search(r"\byour(?:self)?\b", sentence, _FLAGS)) and not _OWN.search(sentence)
    return from_clinic or sentence.endswith("?")


_REACTION = re.compile(
    r"\A\s*(?:(?P<stressed>Emphasi[sz]ed)|Liked|Loved|Disliked|Laughed at|Questioned|Reacted (?:with )?\S{1,12} to|"
    r"Removed an? [\w ]{1,20} from|[^\w\s]{1,8} to|(?:No )?[Ll]e (?:gust|encant)[oóa]|"
    r"Reaccion[oó] con \S{1,12} a|Curtiu|Amou)"
    r" (?:“(?P<curly>[^”]*+)”|\"(?P<straight>[^\"]*+)\")"
)


_SHORT_QUOTE = 4
_ABOUT_SOMEONE = re.compile(r"\b(?:he|she|us|i (?:feel|can.?t|want|need))\b", _FLAGS)


def _reaction(draft: Draft, discloses: Discloses) -> None:
    if reaction := _REACTION.match(draft.text):
        quote = reaction["curly"] or reaction["straight"] or ""
        # Patients react to their own unanswered messages too, to press the point.
        stressed, to_nobody = bool(reaction["stressed"]), not _ADDRESSES_READER.search(quote)
        pressed = stressed and to_nobody and (len(quote.split()) <= _SHORT_QUOTE or _ABOUT_SOMEONE.search(quote))
        if pressed or ((stressed or to_nobody) and _I.search(quote) and discloses(quote)):
            draft.drop([(0, draft.text.index(quote))])
        else:
            draft.quoted.append(quote)
            draft.set_aside.append(quote)
            draft.drop([reaction.span()])


_AUTOMATIC = re.compile(
    r"^\W{0,3}(?:subject: )?(?:(?:this is an )?auto(?:matic|mated)?[ -]?(?:reply|response|message)|"
    r"out of (?:the )?office|"
    r"res(?:puesta|posta) autom[aá]tica|fuera de la oficina)(?: reply)? ?[]:.)*–—-]\s*+"
    r"(?P<body>)[^\n]*+(?:\n[^\n]++)*+",
    _FLAGS,
)
_AWAY = re.compile(
    r"auto|office|oficina|\b(?:(?<!went )(?<!go )away|leave|vacation|holiday|driving|return|back|"
    r"until|reply|respond|response|e?mails?|"
    r"inbox|mailbox|contact|colleagues?|urgent|matters|queries|enquiries|inquiries|last day|company|retired|ausente)\b",
    _FLAGS,
)


def _automatic_reply(draft: Draft, discloses: Discloses) -> None:
    """It runs to the last sentence that is about being away. A disclosure inside it is the patient's all the same."""
    if reply := _AUTOMATIC.search(draft.text):
        sentences = list(_sentences(draft.text, *reply.span()))
        while sentences and not _AWAY.search(
            draft.text, max(sentences[-1].start(), reply.start("body")), sentences[-1].end()
        ):
            sentences.pop()
        latin = (sentence for sentence in sentences if not re.search(f"[{OTHER_SCRIPTS}]", sentence[0]))
        draft.take_out([sentence.span() for sentence in latin if not discloses(sentence[0])])


_POSTS = (
    "advocate|coordinator|director|manager|specialist|officer|volunteer|trainer|educator|counsell?or|caseworker|"
    "supervisor|attorney|investigator|researcher|professor|lcsw|coalition|foundation|prevention|coordinadora?|directora"
)
_SIGNATURE = re.compile(
    rf"(?<=\n)(?=(?-i:[A-Z]))(?=[^\n]{{0,80}}\b(?:{_POSTS})\b)[^\n.!?]{{1,100}}$"
    r'(?:\n["“][^\n]{1,100}["”]$)?',
    _FLAGS,
)
_TELLS = re.compile(
    rf"{FIRST_PERSON}|\b(?:he|she|they|him|her|us|is|was|has|please|can(?:not)?|need|"
    r"\w{3,}(?<!ifi)(?<!cens)ed)\b",
    _FLAGS,
)


def _signature(draft: Draft, discloses: Discloses) -> None:
    lines = _SIGNATURE.finditer(draft.text)
    draft.take_out([line.span() for line in lines if not _TELLS.search(line[0]) and not discloses(line[0])])


_WORKS = "playlist|song|album|band|movie|film|book|novel|show|series|episode|podcast|game|musical|poem|documentary"
_ENJOYING = r"sing(?:s|ing)?|sang|listen\w*|watch\w*|rewatch\w*|read(?:ing)?|play(?:s|ed|ing)?|humming|tickets"
_LINKS = "to|is|was|are|mostly|called|named|titled|by|the|some|a lot of|lots of|for|all|just|has"
_CAPITALISED = r"(?:[A-Z][a-z'’]+|I\b)"
_TITLE = re.compile(
    rf"\b(?i:(?!shows )(?P<work>{_WORKS})s?|{_ENJOYING})(?: (?:{_LINKS})){{0,3}} "
    rf"(?P<title>(?P<quoted>[“\"][^”\"\n]{{1,60}}[”\"])"
    rf"|{_CAPITALISED}(?: (?:(?:to|of|the|a|in|for|at|on|is|but) ){{0,2}}{_CAPITALISED}){{1,12}})"
)


_PLAYED = re.compile(
    rf"\b{_CAPITALISED}(?: {_CAPITALISED}){{1,5}}(?= (?:came on|(?:is|was|are) playing|(?:is|"
    r"was) on (?:the radio|repeat)))"
)


def _titles(draft: Draft, discloses: Discloses) -> None:
    """A title follows a word such as "song" or "watching", in capitals or quotation marks."""
    if not draft.text.istitle():  # Some people give every word a capital.
        draft.take_out([title.span() for title in _PLAYED.finditer(draft.text) if not discloses(title[0])], "It")
        titles = _TITLE.finditer(draft.text)
        draft.take_out([match.span("title") for match in titles if _is_title(match, discloses(match["title"]))], "it")


def _is_title(match: re.Match[str], explicit: bool) -> bool:
    """Explicit words need a plainer sign. 'I read "I want to die" in her diary' names no work."""
    if explicit and _I.search(match["title"]) and re.match(r"(?:book|poem)s? (?!called|named|titled)", match[0]):
        return False
    if not (explicit or match["quoted"]) or (
        match["work"] and (match["quoted"] or not re.search(r"^\w+ (?:is|was|has|to)\b", match[0]))
    ):
        return True
    named = bool(match["work"]) or match[0].lower().startswith(("listen", "sing", "watch"))
    return named and not (explicit and _I.search(match["title"]))


def quotations(discloses: Discloses) -> list[Rewrite]:
    steps: dict[str, Callable[[Draft], None]] = {
        r"[“\"]": partial(_reaction, discloses=discloses),
        r"wrote|escribi[oó]|escreveu|écrit|from:|de:|-+original|original-|message-": _trail,
        r"\W*(?:auto|office\W|oficina\W)": partial(_automatic_reply, discloses=discloses),
        rf"\W*(?:{_POSTS})\b": partial(_signature, discloses=discloses),
        rf"(?:(?:{_WORKS})s?|{_ENJOYING}|radio\W*|repeat\W*)$": partial(_titles, discloses=discloses),
    }
    return [Rewrite(re.compile(cue).match, step) for cue, step in steps.items()]
