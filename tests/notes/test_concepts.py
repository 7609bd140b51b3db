import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.dev_data import DATA
from benchmarks.notes_negation import confusions, f1, negex_rows
from crisis_alert.errors import CrisisAlertError
from crisis_alert.notes.concepts import ConceptList

CONCEPTS = ConceptList.built_in()


def only(text, concept="suicidal_ideation"):
    (mention,) = [found for found in CONCEPTS.find(text) if found.concept == concept]
    return mention


@pytest.mark.parametrize(
    "text",
    [
        "Denies HI, endorses suicidal ideation",
        "No improvement in suicidal ideation",
        "Not sleeping and has suicidal thoughts",
        "Not eating, suicidal.",
        "No appetite and suicidal thoughts most nights.",
        "No fever, no cough, suicidal",
        "Denies HI but is suicidal.",
        "Denies HI; SI with plan.",
        "Denies HI\nSuicidal ideation since Monday",
        *(f"Denies HI{gap}Suicidal ideation since Monday" for gap in ("\r", "\v", "\u2028", "\\n", "\\r\\n")),
        "Denies hallucinations and reports passive SI",
        "Denies AVH, +SI",
        "Denies HI, suicidal thoughts persist",
        "No psychosis, patient is actively suicidal",
        "Suicidal ideation: yes, no plan",
        "Suicidal ideation: denies plan",
        "Suicidal ideation, denies HI",
        "Suicidal ideation without a plan",
        "Suicidal ideation has not resolved.",
        "Suicidal ideation cannot be ruled out.",
        "Cannot rule out suicidal ideation.",
        "Does not deny suicidal ideation.",
        "Can't stop thinking about suicide",
        "Has never felt so suicidal.",
        "Never had suicidal thoughts until this week.",
        "Did not tell anyone about the suicidal thoughts.",
        "No relief from suicidal thoughts",
        "No reason to live and suicidal",
        "HI: no SI: yes",
        "HI: denied, SI: present",
        "Endorses SI, HI denied.",
        "Symptoms:\n- no pain\n- suicidal thoughts",
        "Denies:\n- HI\nEndorses:\n- SI",
        "Depression (no psychosis) and suicidal ideation",
        "No, I am suicidal",
        "Not taking medication or attending therapy, suicidal",
        "Suicidal ideation: not assessed",
        "Denies HI, having suicidal thoughts",
        "Denies alcohol use, feeling suicidal",
        "No prior attempts, current SI",
        "Denies HI, passive SI.",
        "No plan to act on suicidal thoughts.",
        "No HI or AVH, suicidal ideation is unchanged.",
    ],
)
def test_risk_that_stands_near_a_negation_is_affirmed(text):
    assert not only(text).negated


@pytest.mark.parametrize(
    "text",
    [
        "Suicidal ideation: denied",
        "Suicidal ideation:\nNone",
        "Suicidal ideation - none reported",
        "Suicidal thoughts? No.",
        "SI/HI: denies",
        "denies si/hi",
        "SI: no HI: yes",
        "Suicidal/Homicidal Ideation: The patient denies at intake.",
        "Suicidal ideation and hallucinations were denied.",
        "Suicidal ideation is not present.",
        "Denies suicidal or homicidal ideation.",
        "Denies paranoia, hallucinations, and suicidal ideation at this time.",
        "Denies that she has suicidal thoughts.",
        "Denies any thoughts of wanting to kill himself.",
        "Endorses anxiety, denies SI.",
        "She isn’t currently suicidal.",
        "Not psychotic, manic or suicidal.",
        "Does not endorse hopelessness, HI, or SI",
        "No longer suicidal",
        "Denies hallucinations or\nsuicidal ideation",
        "Denies:\n- HI\n- SI",
        "Negative for SI",
        "(-) SI",
        "Pt w/o SI",
        "No current or past suicidal ideation",
        "Denies HI, current SI, or AVH",
        "No SI reported",
        "Any suicidal thoughts in the past month? No",
        "Suicidal ideation, no longer present.",
    ],
)
def test_denied_risk_is_negated(text):
    assert only(text).negated


@pytest.mark.parametrize(
    ("text", "historical"),
    [
        ("History of suicide attempt.", True),
        ("Suicide attempt in 2015.", True),
        ("Attempted suicide as a teenager.", True),
        ("PAST PSYCHIATRIC HISTORY: depression, one suicide attempt", True),
        ("History of depression, presents after a suicide attempt.", False),
        ("HISTORY OF PRESENT ILLNESS: suicide attempt", False),
        ("History of PTSD and a suicide attempt last night", False),
        ("A 30-year-old with a suicide attempt in the past week", False),
    ],
)
def test_only_the_past_is_historical(text, historical):
    assert only(text, "suicide_attempt").historical == historical


@pytest.mark.parametrize(
    ("text", "experiencer"),
    [
        ("Her mother attempted suicide.", "family member"),
        ("Family history of suicide attempts", "family member"),
        ("Father had depression and attempted suicide", "family member"),
        ("Suicide attempt by his older brother", "family member"),
        ("Has a friend who attempted suicide", "other"),
        ("Mother reports a suicide attempt on Sunday", "patient"),
        ("Lives with her mother and attempted suicide", "patient"),
        ("Her brother is ill and she attempted suicide", "patient"),
        ("After his wife left he attempted suicide", "patient"),
        ("Father died, attempted suicide a week later", "patient"),
        ("No family history of depression, patient attempted suicide", "patient"),
    ],
)
def test_a_relative_in_the_sentence_is_not_always_the_experiencer(text, experiencer):
    assert only(text, "suicide_attempt").experiencer == experiencer


def test_a_heading_takes_the_answer_that_repeats_it():
    assert [m.negated for m in CONCEPTS.find("Suicidal thoughts: he denies suicidal thoughts.")] == [True, True]
    assert [m.negated for m in CONCEPTS.find("Suicidal thoughts: denies suicidal intent.")] == [False, True]


def test_abuse_by_a_relative_is_the_patients():
    assert only("Her husband physically abused her", "physical_abuse").experiencer == "patient"


def test_lookalikes_are_no_mentions():
    assert CONCEPTS.find("Hi doctor. Tender SI joint, ST depression on the ECG.") == []


def test_a_clinics_table_replaces_our_list(tmp_path):
    path = tmp_path / "terms.csv"
    path.write_text("CUI,STR,kind\nC1,chest pain,risk\nC2,pain,\nC3,Ménière's disease,\n", encoding="utf-8")
    concepts = ConceptList.read(path)
    text = "Suicidal. No chest pains. Has Meniere disease."
    assert [(m.concept, m.mention, m.negated) for m in concepts.find(text)] == [
        ("C1", "chest pains", True),
        ("C3", "Meniere disease", False),
    ]
    assert [m.concept for m in concepts.find(text, nested=True)] == ["C1", "C2", "C3"]
    assert concepts.curated == ["C1"]


def test_an_empty_term_is_refused_with_its_line(tmp_path):
    path = tmp_path / "terms.csv"
    path.write_text("code,term\nC1,pain\nC2,\n")
    with pytest.raises(CrisisAlertError, match="line 3: term must not be empty"):
        ConceptList.read(path)


PIECES = ["no", "not", "denies", "SI", "suicidal", ":", ",", "\n", "\n- ", "mother", "(", "or", "history of", "é", "?"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=15).map(" ".join))
def test_no_earlier_paragraph_changes_a_plain_statement(before):
    mentions = CONCEPTS.find(text := before + "\n\nReports suicidal ideation.")
    assert all(found.mention in text for found in mentions)
    assert mentions[-1] == ("suicidal_ideation", "suicidal ideation", False, False, "patient")


@pytest.mark.skipif(not DATA.exists(), reason="the public data is absent")
def test_negation_holds_on_the_development_sentences():
    assert f1(confusions(negex_rows("develop"))["negated"]) >= 0.96


@pytest.mark.parametrize(
    ("text", "si", "hi"),
    [
        *(
            (text, True, True)
            for text in (
                *("-SI/-HI", "MSE: calm, -SI/-HI.", "Plan\n-SI/-HI\n-AVH", "-SI, -HI, -AVH", "-SI -HI", "-SI / -HI"),
                *("−SI/−HI", "–SI/–HI", "-SI/HI", "Mood fair. -SI/HI.", "Risk: -SI/HI today", "Pt is -SI and -HI"),
                *("SI-/HI-", "SI-, HI-", "SI: - HI: -", "(-)SI/(-)HI", "[-] SI [-] HI", "ØSI/ØHI", "∅ SI/HI"),
                *("neg SI/HI", "- Safety: -SI/-HI", "Calm today -SI/-HI sleeping well", "+AH, -SI; -HI"),
            )
        ),
        *((text, False, True) for text in ("+SI/-HI", "+SI -HI", "SI+/HI-", "Passive SI, -HI", "-SI with plan, -HI")),
        *((text, True, False) for text in ("-SI/+HI", "-SI, +HI", "Risk: -SI, HI toward his boss")),
        *(
            (text, False, False)
            for text in (
                *("- SI\n- HI", "-SI\n-HI", "Problems:\n-SI/HI", "-SI/HI since Monday", "Admitted - SI/HI"),
                *("Reason for admission -SI/HI", "CC-SI/HI", "+/-SI/HI", "SI-related and HI-related thoughts"),
                *(
                    "Problems -Depression -SI -Anxiety -HI",
                    "SI - passive. HI - toward her boss",
                    "CC: -SI/HI with plan",
                ),
                *("Concerns:--SI/HI", "SI-\npassive\nHI-\nvague"),
            )
        ),
    ],
)
def test_a_minus_sign_denies_and_a_bullet_does_not(text, si, hi):
    assert (only(text).negated, only(text, "homicidal_ideation").negated) == (si, hi)


def test_signed_words_in_a_row():
    assert only("+anxiety, -suicidal ideation, +insomnia").negated
    assert only("-fever, -suicidal ideation.").negated
    assert not only("-anxiety\n-suicidal ideation").negated
    assert not only("-anxiety, -suicidal ideation has been worse lately").negated


def test_a_garbled_note_is_read_as_it_was_written():
    found = only("Doesnâ€™t have suicidal ideation")
    assert (found.negated, found.mention) == (True, "suicidal ideation")
