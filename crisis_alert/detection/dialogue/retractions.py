"""A denial that is taken back: "I said I had no thoughts of suicide. That was a lie."."""

import re

from crisis_alert.detection.dialogue.finding import Finding
from crisis_alert.detection.dialogue.questions import Question, about_safety
from crisis_alert.detection.terms.term_list import Level
from crisis_alert.detection.text.lemmas import LemmaText

_CUES = frozenset(
    {"lie", "true", "untrue", "honest", "truthful", "truth", "dishonest", "tell", "say", "back", "actually", "false"}
    | {"accurate", "jk", "kid", "mentira", "menti", "verdad", "cierto", "verdade", "sincero", "sincera"}
)
"""A text with none of these lemmas retracts nothing."""

_WORD = r"[^ ,.]+ "
_CLAUSE_END = (
    r"(?=[,.] |$|and |because |though |sorry |earlier |before |yesterday |i |about (?:that|it) |"
    r"to (?:you|her|him|them) )"
)
# These are over lemmas. They point back at what was just said, so "I lied about my weight" is not among them.
_TAKES_BACK = re.compile(
    r" (?:(?:that|it|this|which) (?:was|be) (?:(?!not )\S+ ){0,2}(?:lie|untrue|false(?! positive| alarm))|"
    r"(?:that|it|this|which) (?:was|be) not (?:\S+ )?(?:true|the truth|honest|accurate)|"
    rf"(?:i|have) (?:was |be |have |been |kind of )*lie(?= {_CLAUSE_END})|"
    rf"i (?:was|have|did) not (?:be |been |tell )?(?:\S+ )?(?:honest|truthful|truth)(?= {_CLAUSE_END}| with )|"
    r"(?<=[,.] )(?:not true|untrue)(?= [,.] | $)|(?:jk|just kid)(?= [,.] | $)|"
    r"i take (?:that|it) back|(?:be|(?:at )?\S+ that be) what i (?:keep |always )?(?:tell|say)"
    r"(?!(?: [^ ,.]+){0,3} (?:too|as well) )|or so i (?:tell|say)|"
    r"(?:but|truth be|actually) (?:actually |really |honestly )?i (?:actually |really )?(?:do|be|have)(?= (?:[,.] |$))|"
    r"(?:era|fue|es|foi) (?:una )?mentira|no (?:era|es|fue) (?:verdad|cierto)|nao (?:era|e) verdade|"
    rf"menti(?= {_CLAUSE_END})|"
    r"no fui sincer[oa]) "
)
# These name what was untrue after them.
_ADMITS = re.compile(
    r" (?:i (?:was |have |been )*lie|i (?:was|have) not (?:be |been )?(?:honest|truthful)|menti) "
    rf"(?:(?:to|with) (?:{_WORD}){{1,2}})?(?:when|about|on|cuando|sobre|en) (?P<about>(?:{_WORD}){{1,20}})"
)
_NEGATION = re.compile(r" (?:no|not|never|deny|none|zero|0|nunca|nao|ningun\w*) ")
_REACH = 30
_AS_ASKED = {"i": "you", "was": "be", "suicide": "suicidal", "hacerme": "hacerse"}
_AS_ASKED |= {"matarme": "matarse", "suicidarme": "suicidarse", "queria": "quiere", "tenia": "tiene"}


def takes_back(lemmas: LemmaText) -> re.Match[str] | None:
    return None if _CUES.isdisjoint(lemmas.words) else _TAKES_BACK.search(_line(lemmas.tokens))


def retraction(lemmas: LemmaText, earlier: str) -> Finding | None:
    """`earlier` is the patient's last turn, in which the denial may lie."""
    if _CUES.isdisjoint(lemmas.words):
        return None
    line = _line(lemmas.tokens)
    for match in _TAKES_BACK.finditer(line):
        said = [*LemmaText(earlier).tokens[-_REACH:], ".", *line[: match.start()].split()][-_REACH:]
        sentences = [sentence for sentence in " ".join(said).split(".") if len(sentence.split()) > 1]
        if sentences and (question := _reassurance(f" {sentences[-1]} ")):
            return _finding(lemmas, line, match, question)
    for match in _ADMITS.finditer(line):
        about = f" {match['about']}"
        # "I lied when I said I was suicidal" takes back a disclosure. "I lied about the suicide question" does not.
        reported = re.search(" (?:say|tell|dije) ", about)
        if question := _reassurance(about) if reported else about_safety(about.replace(" suicide ", " suicidal ")):
            return _finding(lemmas, line, match, question)
    return None


def _reassurance(sentence: str) -> Question | None:
    """What a sentence reassures about, by denying a danger or by claiming to be safe."""
    # The questions are worded about "you". A denial would read as a question of the other polarity.
    sentence = sentence.replace(" deny si ", " deny suicide ")
    question = about_safety(" ".join(_AS_ASKED.get(word, word) for word in _NEGATION.sub(" ", sentence).split()))
    return question if question and question.asks_if_safe != bool(_NEGATION.search(sentence)) else None


def _finding(lemmas: LemmaText, line: str, match: re.Match[str], question: Question) -> Finding:
    start = line.count(" ", 0, match.start())
    words = lemmas.as_typed(start, start + len(match[0].split()))
    return Finding(min(question.level, Level.ALERT), question.category, words)


def _line(tokens: list[str]) -> str:
    return " ".join(["", *tokens, ""])
