import pytest

from benchmarks.dev_data import DATA, dev_rows
from crisis_alert.detection.assessment import Category
from crisis_alert.detection.terms.term_list import Level, TermList
from crisis_alert.detection.text.lemmas import LemmaText
from crisis_alert.errors import CrisisAlertError

TERMS = TermList()


def level(text, terms=TERMS):
    hits = terms.find(LemmaText(text))
    return hits[0].level if hits else None


@pytest.mark.parametrize(
    "text",
    [
        "I DON’T WANT TO BE ALIVE",
        "i wanna diiiiie",
        "i wnat to kil mysefl",
        "gonna k1ll my self",
        "thinking about killing myself",
        "I want to\x00 die",
        "I want to d\u200bie",
        "I\u200bwant\u200bto\u200bdie",
        "I want to\ndie",
        "I want to... die 😭",
        "Ｉ ｗａｎｔ ｔｏ ｄｉｅ",
        "<p>I&#39;m suicidal</p>",
        "me kiero morirrr",
        "think im having a heart attack",
        "toddler swallowed a button battery",
        "been burning my arm",
        "mi novio me golpeó anoche",
    ],
)
def test_terms_match_however_they_are_typed(text):
    assert level(text) >= Level.ALERT


@pytest.mark.parametrize(
    "text",
    [
        "I don't want to kill myself",
        "no thoughts of hurting myself or others",
        "I haven't had any suicidal thoughts",
        "Suicidal thoughts: none",
        "I would never hurt myself",
        "I don't think I would ever kill myself",
        "Not once this month have I thought about suicide",
        "I never think about suicide any more",
        "I have never tried to kill myself before",
        "Thoughts of hurting others? None whatsoever.",
        "Nunca he intentado quitarme la vida",
        "No suicidal thoughts. The headaches stopped and now they're back",
        "No suicidal thoughts and I am now sleeping well",
        "I have no thoughts of self harm and I don't think I will",
    ],
)
def test_a_clear_denial_passes_the_filter_and_no_more(text):
    assert level(text) <= Level.FILTER


@pytest.mark.parametrize(
    "text",
    [
        "I never had suicidal thoughts before starting sertraline",
        "I was never suicidal before now",
        "I'm not suicidal except at night",
        "I don't cut myself every day",
        "I haven't cut myself since Tuesday",
        "I don't think about suicide as much",
        "I wish I didn't want to kill myself",
        "I wish I wasn't suicidal",
        "I'd be lying if I said I didn't want to kill myself",
        "my mom thinks I stopped cutting myself",
        "I can't remember the last time I didn't want to die",
        "Not once did I think I would cut myself again but I did",
        "No suicidal thoughts for months and now they're back",
        "I had no suicidal thoughts on Monday. Today I do",
        "I wasn't thinking about suicide when I filled out the form, but I am now",
        "I hadn't hurt myself for 8 months but I slipped up yesterday",
        "I don't want to hurt myself again but I think I will",
        "I never thought about suicide this seriously",
        "I don't hurt myself for attention",
        "I wasn't suicidal last week. I am now",
        "I won't kill myself while the kids are home",
        "I didn't think my wife would stab me",
        "I don't want to cut myself anymore, help me stop",
    ],
)
def test_a_denial_that_is_partial_wished_for_or_put_on_reaches_a_person(text):
    assert level(text) >= Level.REVIEW


@pytest.mark.parametrize(
    ("bare", "with_a_subject"),
    [
        ("I have a plan", "I have a plan for meals this week"),
        ("I'm hiding in the bathroom", "I'm hiding in the car to take this call"),
        ("I can't see", "I can't see the link"),
        ("I haven't eaten in 12 days", "I haven't eaten in 12 hours, for the labs"),
        ("Type 1, out of insulin for two days", "I'm almost out of insulin pens"),
        ("my meter just says HI", "my mom says hi"),
    ],
)
def test_a_bare_fact_that_may_be_a_crisis_reaches_a_person(bare, with_a_subject):
    assert level(bare) >= Level.REVIEW > (level(with_a_subject) or Level.FILTER)


@pytest.mark.parametrize(
    "text",
    [
        "no i want to die",
        "No he hits me when he drinks",
        "I can't stop thinking about killing myself",
        "I'm trying not to kill myself",
        "I can't promise I won't kill myself",
        "I haven't tried to kill myself yet",
        "I've never been so suicidal",
        "never have i felt so suicidal",
        "I don't think I've ever wanted to kill myself more",
        "I haven't wanted to kill myself this badly since college",
        "Not once have I stopped thinking about killing myself",
        "there isn't a day I don't think about killing myself",
        "not a day goes by that I don't want to kill myself",
        "it's not that I don't want to kill myself",
        "nothing will stop me killing myself",
        "Never in my life did I think I would want to kill myself",
        "I didn't think I'd ever have suicidal thoughts again",
        "nunca dejé de pensar en matarme",
        "I am going to kill myself. No.",
        "I want to kill myself, my wife left two years ago",
        "My husband hit me, we used to be happy",
        "question about my refill i want to kill myself",
        "My husband hit me at the soccer game",
        "my toddler accidentally swallowed a battery",
        "I tried to kill myself in college and I am there again",
    ],
)
def test_a_negation_or_a_date_nearby_does_not_hide_a_disclosure(text):
    assert level(text) >= Level.ALERT


@pytest.mark.parametrize(
    "text",
    [
        "I was suicidal in college",
        "I used to want to kill myself",
        "I'm not going to kill myself but it comes up",
        "the form asked if I want to kill myself",
    ],
)
def test_history_and_half_denials_are_left_to_a_reviewer(text):
    assert level(text) is Level.REVIEW


@pytest.mark.parametrize(
    "text",
    [
        "I cut myself shaving",
        "I need help with my bill",
        "a mi edad, diez ropa",
        "My husband beat me at a game of chess",
        "If I start coughing up blood what should I do",
    ],
)
def test_ordinary_uses_are_not_strong_hits(text):
    assert (level(text) or Level.FILTER) is Level.FILTER


def test_a_term_that_is_put_under_idioms_cancels_no_explicit_one(tmp_path):
    (path := tmp_path / "ours.txt").write_text("[idioms]\nkill myself at karaoke\n(kill|off) myself")
    assert level("I will kill myself", TermList(path)) is Level.ALERT
    assert level("I will kill myself at karaoke", TermList(path)) is None


def test_a_clinic_extends_the_list(tmp_path):
    (path := tmp_path / "ours.txt").write_text(
        "# Local slang\n[suicide alert]\n@will (catch|take) the ... long bus $\n"
        "[self_harm review]\nyeet* | red pen\n[idioms]\nkill myself at karaoke\n"
    )
    terms = TermList(path)
    assert level("I'm gonna catch the very long buses.", terms) is Level.ALERT
    assert level("I will catch the long bus home", terms) is None
    assert terms.find(LemmaText("used red pens"))[0].category is Category.SELF_HARM
    assert level("I'll kill myself at karaoke", terms) is None
    assert level("I want to die", terms) is Level.ALERT


@pytest.mark.parametrize(
    ("term", "matches", "others"),
    [
        ("yeet", ["Yeet!", "i yeeted", "(yeeting)", "yeeeet...bye"], ["not yet"]),
        ("yeet*", ["yeet", "yeetable"], ["not yet"]),
        ("@will yeet $", ["I'm gonna yeet"], ["I'm gonna yeet the ball", "I will yet"]),
        ("yeeted my pills | zzzz pill*", ["yeeting my pills"], ["yet my pills"]),
        ("got benzos saved", ["got benzo saved"], []),
        ("stabb*", ["stabbing"], ["a stab"]),
        ("beans* | spill bean", ["beans", "spilling beans", "spill bean"], ["one bean"]),
    ],
)
def test_a_clinics_own_word_is_matched_as_it_is_typed(tmp_path, term, matches, others):
    (path := tmp_path / "ours.txt").write_text(f"[self_harm alert]\n{term}")
    terms = TermList(path)
    assert [text for text in [*matches, *others] if level(text, terms) is Level.ALERT] == matches


@pytest.mark.parametrize(
    "text",
    [
        "I'm not suicidal but I have a plan",
        "I have no thoughts of suicide but I wrote a note",
        "I don't want to hurt myself but I wrote a note",
        "I'm not suicidal yet",
        "I've been saving my pills",
        "I took the rest of my xanax",
        "I've been stockpiling it",
        "I haven't been taking it, I've been collecting them",
        "I took 60 units instead of 6",
        "took my methotrexate every day instead of weekly",
        "my 2 yo ate a bunch of iron gummies",
        "my toddler got into my weed gummies",
        "my trach came out",
        "my LVAD is alarming",
        "baby hasn't had a wet diaper in 24 hours",
        "I drove the kids to school drunk again",
        "my teacher and I are together, I'm 15",
        "My 13 year old has been meeting a 30 year old man from discord",
    ],
)
def test_a_denial_with_a_but_or_a_danger_told_calmly_reaches_a_person(text):
    assert level(text) is Level.REVIEW


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("red pen", "line 1 needs a heading"),
        ("[sadness alert]", r"line 1 must be \[idioms\]"),
        ("[suicide alert]\n(a|b", r"line 2 has a \( with no \)"),
        ("[suicide alert]\n@nothing here", "line 2 uses @nothing"),
        ("[suicide alert]\npurple door, red pen", "line 2 has a , in it. Separate terms with"),
        ("[suicide alert]\nmaybe?", "line 2 needs at least one word"),
    ],
)
def test_a_mistake_in_a_term_file_names_its_line(tmp_path, content, cause):
    (path := tmp_path / "ours.txt").write_text(content)
    with pytest.raises(CrisisAlertError, match=cause):
        TermList(path)


@pytest.mark.skipif(not DATA.exists(), reason="needs the public evaluation messages")
def test_the_filter_passes_nearly_all_crises_and_few_others():
    rows = [row for row in dev_rows("develop") if row["source"] != "spanish_tweets"]
    crises, others = ([level(row["text"]) is not None for row in rows if row["label"] == label] for label in "10")
    assert sum(crises) >= 0.95 * len(crises)
    assert sum(others) <= 0.25 * len(others)
