"""Whether the words around a term assert it, deny it, or leave it in doubt.

Each rule names the few words that may stand between a cue and the term. Anything unforeseen therefore counts
as asserted, which is the side that reaches a person.
"""

import re
from enum import Enum, auto

from crisis_alert.detection.text.lemmas import LemmaText, sentence_bounds

_REACH = 12

_NEVER_HAVE = r"(?:not once|never|at no (?:point|time))(?: (?:this|in|since|during)(?: [^ ,.]+){1,3})? (?:have|do|did)"
_NEGATION = (
    rf"(?:not|no|never|deny|without|zero|nor|neither|none|free of|outgrow|stop|quit|{_NEVER_HAVE}(?: i)?|"
    r"nunca|jamas|ni|sin|tampoco|cero|ningun|ninguna|niego|deje de|nao|sem|不|没)"
)
_BRIDGE = (
    r"(?:have|had|be|been|was|any|feel|think|thought|of|about|on|want|to|plan|intent|intention|desire|urge|"
    r"or|ever|really|actually|actively|active|passive|currently|current|at all|like|go|try|attempt|get|"
    r"experience|more|long|new|recent|recently|such|a|the|history|risk|danger|suicidal|suicide|ideation|"
    r"self harm|hurt myself|harm myself|kill myself|die|even|once|consider|idea|interest in|wish|"
    r"(?:mean|say|say that|think|that|like) i|would|me|he|tengo|tenido|tuve|estoy|pienso|pensado|pensando|"
    r"quiero|voy|en|de|ganas|ningun|ninguna|intencion|pensamientos?|ideas?|planes|deseos|o|vuelto|sentido|"
    r"siento|es que|intentado|tener|hubo|hay|a|intrusive|further|serious|real|anyone|self|"
    r"quero|vou|tenho|penso|em|vontade|mais|有|想|会|要|过|再|是|任 何)"
)
_DENIED_BEFORE = re.compile(rf" {_NEGATION}(?: {_BRIDGE}){{0,7}} $")
# A term with a subject of its own is denied only through a verb: "no I want to die" denies nothing.
_SUBJECTS = frozenset(["i", "he", "she", "my", "it", "mi", "el", "ella"])
_TAKES_A_CLAUSE = frozenset(["think", "say", "that", "like", "mean", "have", "que"])
# These hold a negation but deny nothing, as in "I can't stop cutting".
_STRUGGLE = re.compile(
    r" (?:not (?:seem to )?(?:stop|quit)|(?:never|to|me|can|should) (?:stop|quit)|non stop|can not|could not|"
    rf"{_NEVER_HAVE} i (?:stop|quit)|(?:never|have not) (?:\S+ly |once |ever )(?:stop|quit)|(?:nunca|no he) dej\w+ de|"
    r"(?:not|never|no|hardly|barely) (?:been |a |one |single )*(?:day|night|moment|minute|hour)(?: [^ ,.]+){0,6} not|"
    r"(?:nothing|nobody|no|not|never)(?: [^ ,.]+){0,7} stop me|"
    # Surprise that it has come to this.
    rf"(?:{_NEVER_HAVE} i|did not) (?:ever )?(?:think|thought) (?:that )?(?:i would|id)|"
    # Only "I stopped" or "I have quit" says that it is over.
    r"(?!(?:i|have|had|did|he|she|and|since|now|just|also|long|already|then|daughter|son|teen|kid|child|"
    r"meds?|medication|medicine|therapy|\S+ly|[,.]) )\S+ (?:stop|quit)|"
    r"(?:do|can|could|should|will|would|if) i (?:stop|quit)|do not (?:really )?like|"
    r"not (?:that|like|as if) i (?:do|be|have) not|not to|(?:to|for|rather) not|not not|not want to want|"
    r"(?:try|hard|reason|struggle|fight|how|why|whether or|if)(?: [^ ,.]+){0,2} not|"
    r"not (?:promise|sure|say|guarantee)(?: [^ ,.]+){0,3} not|"
    r"(?:day|night|hour|through|go|get by)(?: [^ ,.]+){0,3} without|no puedo|no dejo de|para no|por no)"
    rf"(?: {_BRIDGE}){{0,7}} $"
)
# Nor does a comparison, as in "I have never wanted to die more" or "I don't think of suicide as much".
_NEVER = re.compile(r" (?:never|ever|not once|have not|at no|nunca|jamas) [^,.]*$")
_DEGREE_WITHIN = re.compile(r" (?:so|this|tan|tanto|tantas|tao|tanta) ")
_DEGREE_AFTER = re.compile(
    r" (?:[^ ,.]+ ){0,2}(?:(?<!any )(?<!no )more(?= than | [,.] | $| in my)|"
    r"(?:so|this|as) (?:much|often|bad|badly|strong\w*)|this (?:intense\w*|scary|serious\w*|loud)|"
    r"like (?:this|i do)|any (?:less|little)|tanto|tan fuerte\w*) "
)
_NO = (
    r"(?:no|none(?: whatsoever| at all)?|nope|never|deny|not at all|absolutely not|"
    r"ninguno|ninguna|ningun dia|para nada|nunca)"
)
_DENIED_AFTER = re.compile(
    r" (?:(?:thought|ideation|urge|feel) )?(?:"
    rf"(?:[,.] {_NO} )+(?:\. |$)|free |para nada |"
    r"have never (?:\S+ly |once |ever )?"
    r"(?:be\w* (?:an? (?:problem|issue|concern|thing|option|part|symptom)|part|there|present|on my mind)|"
    r"occur|cross|happen|come (?:up|back|to)|interest|enter|return|bother|trouble) |"
    r"(?:have|be) (?:\S+ly |all |long )?(?:gone|stop|go away|resolve) (?:[,.] |and |now |since |$))"
)
_OWN_STATEMENT = re.compile(r" (?:i|me|quiero|voy) ")
_QUESTION = re.compile(r" (?:have|has|do|does|did) (?:i|he|she|anyone) ")
_OF_RELIEF = re.compile(
    r" (?:reason not|relief from|control (?:of|over)|change in|help (?:for|with)|day without|"
    r"manageable(?! and)|reduce (?:my|the|these)|"
    r"(?<!trouble )cope with|work for|able to resist|first time|(?:have|did) i (?:tell|report)|"
    r"(?:tell \S+|(?<!should )know) about) "
)
_RETURNED = re.compile(r" (?:but|until|back|again|pero) ")
_UNDONE_AFTER = re.compile(r" (?:[,.] )?(?:\S+ ){0,3}(?:yet|until|todavia|aun) ")
_SOFTENED_AFTER = re.compile(
    r" (?:[,.] )?(?:\S+ ){0,2}(?:(?P<but>but|unless|pero)|i just|for now|anytime soon|solo) | (?:today|tonight|now) "
)
# Only someone who still does it asks this: "I don't want to hurt myself, help me stop".
_PLEADS_AFTER = re.compile(r" (?:\S+ ){0,4}help me (?:to )?stop ")
# A denial that is wished for, put on, doubted or asked about is not the writer's own word.
_SEEMING_BEFORE = re.compile(
    r" (?:wish(?= i | he | she | that )|if only|lie if|lie to say|pretend|act like|doubt|not say|last time|"
    r"when (?:be|do|have)|who would|tell (?:everyone|everybody|people)|"
    r"(?:they|he|she|everyone|everybody|my \S+) (?:all |still )?(?:think|believe))"
    r"(?: (?!but |and )[^ ,.]+){1,8} $"
)
# Only someone who has such thoughts says "I don't want to have them".
_UNWANTED = re.compile(r" not (?:really )?want to (?:have|feel) [^,.]*$")
# "I didn't think he would hit me" says that he has.
_SURPRISED = re.compile(r" did not (?:ever )?think (?:that )?(?:he|she|my \S+) would [^,.]*$")
# "I won't kill myself while the kids are home" only puts it off.
_PROMISED = re.compile(r" (?:will not|not go to) $")
_PUT_OFF = re.compile(r" (?:this (?:week|weekend|month)|while|at home) (?!(?:[^ .]+ ){0,5}(?:or|promise) )")
# The next clause takes the denial back: "and now they're back", "but I think I will", "Today I do".
_TIME = r"(?:now|right now|today|tonight|last night|yesterday|this (?:week|morning))"
_RELAPSED_AFTER = re.compile(
    rf" (?:(?!and |but )[^ ,.]+ ){{0,8}}(?:(?:[,.]|and|but|then) )+(?:{_TIME} )?(?:"
    r"(?:(?:they|it) (?:have )?(?:be|come) back|(?:they |it |i )?(?:have )?(?:slip up|relapse)|"
    r"(?:they|it|(?<=then )i|(?<=but )i) (?:have )?start again)"
    rf"(?= (?:[,.]|and|again|worse|{_TIME}|on \w+day) | $)|"
    r"(?:(?<=now )|(?<=day )|(?<=night ))i (?:be|do|did|slip)(?= [,.] | $)|"
    rf"i (?:(?:be|do|did|slip) {_TIME}|just did(?: though)?|really want to(?: {_TIME})?|"
    r"(?:think|be (?:scare|afraid|worry)) i (?:will|may|might|be go to))(?= [,.] | $)) "
)
# It denies only some times, places or degrees: "I never had such thoughts before this medicine".
_NARROWED_AFTER = re.compile(
    r" (?:(?!and |or )[^ ,.]+ ){0,2}(?:(?:before|prior to) (?!and |or |so |in my )[^ ,.]+|(?:, )?(?:except|apart from|"
    r"other than)|where|every|all the time|constantly|daily|deep\w*|that (?:much|often|bad\w*)|in front of|antes de|"
    r"very often|(?:for|want) attention|"
    r"since (?:yesterday|last (?:night|week)|this|\w+day)|, i (?:have|need) to(?= [,.] | $)) "
)
_REPORTED_BEFORE = re.compile(
    r" (?:(?:ask|question|screen|form|questionnaire|pregunto)(?: me)? (?:if|whether|about|si)|what if|"
    r"if i (?:ever|start)|in case|accidentally|accidently|sin querer|pretend)"
    r"(?: i)?(?: (?!but |and |pero |i )[^ ,.]+){0,4} $"
)
_REPORTED_AFTER = re.compile(r" (?:[^ ,.]+ ){0,2}(?:by accident|on accident|accidentally|sin querer|jk|just kid) ")
_PAST = re.compile(
    r" (?:(?:year|decade|long) (?:ago|back)|"
    r"in (?:high school|middle school|grad school|college|uni|my teen|the past)|"
    r"as a (?:teen|teenager|kid|child)|when (?:i|we) was (?:0|a|young|little|small|in)|back (?:then|in)|"
    r"(?:in|en) 2000|\S+th grade|hace (?:\S+ )?anos|de (?:joven|nina|nino|adolescente)|cuando (?:era|tenia)) "
)
_PAST_TENSE = re.compile(
    r"\b(?:was|were|had|used|felt|thought|gave|started|wanted|wished|tried|attempted|cut|hit|beat|took|hurt|"
    r"harmed|abused|overdosed|burned|choked|raped|molested|touched|quer[ií]a|intent[eé]|cortaba|pegaba|pensaba|tuve)\b"
)
_PRESENT = re.compile(
    r" (?:again|now|still|be back|come back|today|tonight|lately|recently|since|yesterday|last night|"
    r"this (?:week|morning|month)|otra vez|de nuevo|ahora|hoy|sigo|volvi|anoche) "
)
_CLAUSE_END = re.compile(r" (?:[,.]|and|but|because) ")
_USED_TO = re.compile(r" (?<!be )(?<!get )used to (?:(?!i )[^ ,.]+ ){0,3}$")
_SUPPOSED = re.compile(
    r" (?:if|whether|when|whenever|unless|sign of|symptom of|dream|mean|si|cuando|se (?:eu|ele|ela|voce|meu|minha)) "
    r"(?:[^ .]+ ){0,6}$"
)
# This "if" supposes nothing about what follows: "not sure if this is urgent but ...".
_PREAMBLE = re.compile(r" (?:sorry|not sure|not know|tell me|let me know) if (?:[^ ,.]+ ){2,6}?(?:,|but)(?= )")
_OVER = re.compile(
    r" (?:sometimes|usually|every time|at night|apnea|(?:fine|okay|better|home|stable|recover) now|el ano pasado) "
    r"(?!(?:\S+ )*but (?:this|now|today|tonight) (?!(?:\S+ ){0,3}(?:fine|okay|better|gone) ))"
)
# These may date only how it began: "I started it yesterday and my throat is closing".
_EARLIER = re.compile(
    r" (?:(?<!minute )(?<!min )(?<!hour )ago|last (?:week|month|year|time|spring|summer|fall|winter)|yesterday|"
    r"in (?:his|her|my) sleep|in the night|snore|discharge) "
)
_GOES_ON = re.compile(r"\b(?:is|isn.?t|are|am|won.?t|can.?t|now|still|(?:he|she).?s|i.?m|i keep|think i have)\b")


class Stance(Enum):
    ASSERTED = auto()
    UNDONE = auto()  # Asserted through a denial: "not yet", "never so much".
    IMPLIED = auto()  # Denied only in part, in pretence, or with a "but".
    HEDGED = auto()  # Long past, asked about, or denied for the moment.
    DENIED = auto()


def stance(lemmas: LemmaText, start: int, end: int) -> Stance:
    tokens = lemmas.tokens
    before, term, after = map(
        _spaced, (tokens[max(0, start - _REACH) : start], tokens[start:end], tokens[end : end + _REACH])
    )
    has_subject = tokens[start] in _SUBJECTS
    deniable = not has_subject or tokens[start - 1] in _TAKES_A_CLAUSE
    if deniable and _DENIED_BEFORE.search(before) and not _STRUGGLE.search(before):
        compares = _DEGREE_WITHIN.search(term) or _DEGREE_AFTER.match(after)
        if _UNDONE_AFTER.match(after) or (compares and _NEVER.search(before)):
            return Stance.UNDONE
        if _RELAPSED_AFTER.match(_spaced(tokens[end : end + 2 * _REACH])):
            return Stance.IMPLIED
        if _SURPRISED.search(before + term[1:]) or (_PROMISED.search(before) and _PUT_OFF.match(after)):
            return Stance.IMPLIED
        unwanted = _UNWANTED.search(before + term[1:]) or _PLEADS_AFTER.match(after)
        if compares or unwanted or _NARROWED_AFTER.match(after) or _SEEMING_BEFORE.search(before):
            return Stance.IMPLIED
        if softened := _SOFTENED_AFTER.match(after):
            return Stance.IMPLIED if softened["but"] else Stance.HEDGED
        return Stance.DENIED
    so_far = before.rpartition(" .")[2] + term[1:]
    # A "no" that follows answers a heading or a question. It does not take back the writer's own statement.
    if _DENIED_AFTER.match(after) and _names_a_danger(so_far):
        return Stance.HEDGED if _RETURNED.search(after) else Stance.DENIED
    if _REPORTED_BEFORE.search(before + "i " * has_subject) or _REPORTED_AFTER.match(after):
        return Stance.HEDGED
    if _PRESENT.search(so_far + after[1:]):
        return Stance.ASSERTED
    dated = _PAST.search(so_far + _CLAUSE_END.split(after)[0][1:] + " ")
    if _USED_TO.search(before) or (dated and _PAST_TENSE.search(lemmas.as_typed(max(0, start - 3), end))):
        return Stance.HEDGED
    return Stance.ASSERTED


def _names_a_danger(words: str) -> bool:
    """As a heading or a question does."""
    return bool(not _OWN_STATEMENT.search(words) or _QUESTION.search(words)) and not _OF_RELIEF.search(words)


def is_not_now(lemmas: LemmaText, start: int, end: int) -> bool:
    """Supposed, habitual or over. For abuse that still counts, but a medical emergency is one only while it lasts."""
    first, last = sentence_bounds(lemmas.tokens, start, end)
    sentence = _spaced(lemmas.tokens[first:last])
    if _SUPPOSED.search(_PREAMBLE.sub("", _spaced(lemmas.tokens[first:start]))) or _OVER.search(sentence):
        return True
    if not _EARLIER.search(sentence):
        return False
    clause_end = end + [*lemmas.tokens[end : min(last, end + 5)], ","].index(",")
    return not _GOES_ON.search(lemmas.as_typed(max(first, start - 2), clause_end))


def _spaced(tokens: list[str]) -> str:
    return " ".join(["", *tokens, ""])
