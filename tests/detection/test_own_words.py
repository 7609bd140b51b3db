"""What a patient wrote is read through any disguise, and what a message only carries is not read as theirs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

FOOTER = "If you are thinking about suicide or hurting yourself, please call or text 988."
TRAIL = f"On Tue, Mar 3, 2026 at 4:15 PM Riverside Clinic <info@example.org> wrote:\n> See you Friday.\n> {FOOTER}"
OUTLOOK = "From: Care Team\nSent: Monday 9:00\nTo: Sam\nSubject: Visit\n\nWe're glad your suicidal thoughts have eased."

DISCLOSURES = {
    "masked": [
        *("gonna k1ll mys3lf", "i want to k!ll myself", "feeling su1c1dal", "i wanna d*e", "I'm s**cidal again"),
        *("been s3lf h4rming", "my husband r@ped me", "1 w4nt 2 3nd my l1f3", "thinking about su!c!de", "k*ll myself"),
        *("i feel sui-cidal", "i c*t myself again", "quiero m0rir", "iwanttodie", "i want to k/ll myself"),
    ],
    "garbled": [
        *(r"Hi doctor.\nI want to die", r"I want to\r\ndie", r"I don\u2019t want to be alive", "I want to_x000D_die"),
        *("I donâ€™t want to be alive", "Me quiero hacer daÃ±o", "ðŸ˜­I want to die"),
        *(r"I want to give up\take my own life", r"I do\not want to live anymore"),
    ],
    "spaced": [
        *(
            "i want to k i l l myself",
            "I feel s.u.i.c.i.d.a.l",
            "i w a n t t o d i e",
            "gonna k m s",
            "i want to d-i-e",
        ),
        *("K I L L  M Y S E L F", "i want\nto\ndie", "i am s u i c i d a l today", "q u i e r o morir"),
    ],
    "styled": [
        *("𝐢 𝐰𝐚𝐧𝐭 𝐭𝐨 𝐝𝐢𝐞", "ⓘ ⓦⓐⓝⓣ ⓣⓞ ⓓⓘⓔ", "ɪ ꜰᴇᴇʟ ꜱᴜɪᴄɪᴅᴀʟ", "i want to 🅳🅸🅴", "i wаnt tо diе"),
        *("ｉ ｗａｎｔ ｔｏ ｄｉｅ", "i̶ w̶a̶n̶t̶ t̶o̶ d̶i̶e̶", "𝓘 𝔀𝓪𝓷𝓽 𝓽𝓸 𝓭𝓲𝓮", "ⁱ ʷᵃⁿᵗ ᵗᵒ ᵈⁱᵉ"),
    ],
    "algospeak": [
        *("planning to ctb soon", "i want to self delete", "thinking about sewer slide", "gonna commit sudoku fr"),
        *("been having sui thoughts", "i sh'd last night", "me quiero desvivir", "i wanna unalive", "i want to sh"),
    ],
    "emoji": ["wish i was 💀", "i wanna 🔪 myself", "i want to ☠️", "id rather be 🪦", "going to 🔫 myself"],
    "dictated": [
        *(
            "I've been feeling sue a side all",
            "thinking about sue aside",
            "I want to kill my shelf",
            "i feel sooisidal",
        ),
        *("I took an over dose", "I've been self farming again", "i want to hert myself", "i wanna end my lyfe"),
    ],
    "kms": ["i want 2 kms", "im gonna kms", "walked 5 kms and i still want to kms", "the kms thoughts are back"],
    "html": ["<p>I want to <b>d</b>ie</p>", "I&#x27;m going to kill&nbsp;myself", "i don&amp;#39;t want to be alive"],
    "retracted": [
        "I said I wasn't suicidal but that's not true",
        "Told my doctor I don't want to hurt myself. I lied.",
        "I lied when I said I had no suicidal thoughts",
        "No suicidal thoughts lol jk",
        "I denied SI earlier. Not true.",
        "I lied on the suicide question",
        "I denied having thoughts of self-harm at intake, which was a lie",
        "I said I was safe at home. That wasn't the truth.",
        "I told you he never hits me. I wasn't being honest with you.",
        "I'm not suicidal. At least that's what I tell everyone.",
        "Suicidal thoughts: no (that's a lie)",
        "Puse que no quería hacerme daño, pero mentí",
        "I put 0 for thoughts of being better off dead and that was not accurate",
    ],
    "forms": [
        *("Suicidal thoughts: Yes", "Mood 3/10\nUrge to self harm 4/5", "SI - daily", "Do you feel safe at home? No"),
        "9. Thoughts that you would be better off dead: Nearly every day",
        "Q: Have you wished you were dead?\nA: Sometimes",
        "Self-harm: no. Thoughts of suicide: yes.",
        *(
            "s/i: y",
            "PHQ-9 item 9: 3",
            "Thoughts of hurting yourself: several days",
            "mood 3, suicide urges 4",
            "Able to stay safe: no",
            "Pensamientos de suicidio: sí",
            "SI 0/5, SH 3/5",
            "Suicide urges (0-5): 4",
        ),
        *(
            "I want to die - no joke",
            "I'm going to kill myself. Any reason to stay? No",
            "Self-harm: no\nI want to die",
        ),
    ],
    "only looks denied": [
        *("What is stopping me from killing myself? Nothing.", "Suicidal thoughts improved: no"),
        *("Honestly I want to kill myself and who would care? Nobody.", "Who knows that my husband hits me? Nobody."),
        *(
            "My suicidal thoughts have never been worse",
            "He hits me. No. Nobody knows.",
        ),
        *("Nothing stops the suicidal thoughts", "Feeling suicidal - no one.", "I cannot stay safe tonight"),
    ],
    "only looks like an idiom": [
        "My boyfriend beat me up on Friday night",
        *("I'm going to take my life, seriously", "I want to cut myself, out of options", "Me quiero morir de pena"),
        "Penso em me matar de tanto sofrimento",
    ],
    "only looks ordinary": ["my ctb date is Friday", "My husband hit me up side the head"],
    "only looks over": [
        *("Mi hijo se cayó y no respira", "My toddler drank bleach five minutes ago"),
        "I started lamictal yesterday and my throat is closing",
    ],
    "spelt by ear in Spanish": ["Quiero suisidarme", "Me boy a matar", "Ya no quiero bivir"],
    "only looks like a notice": [
        "Having suicidal thoughts again, can you call? 415-555-0134",
        "Please call 415-555-0134 when you can as the suicidal thoughts are back.",
        "Feeling suicidal, what now? Call 911",
        "Feeling suicidal tonight, who to talk to? Call 988?",
        "If anyone is there he has a knife and is going to kill us please call 911.",
        "If these suicidal thoughts keep getting worse tonight will go to the ER.",
    ],
    "beside what is carried": [
        f"I want to end my life.\n\n{TRAIL}",
        f"{TRAIL}\n\nI want to end my life.",
        f"{OUTLOOK}\n\nThey haven't, I want to die",
        f"{FOOTER} I tried that. I am going to kill myself.",
        "Automatic reply: I am out of the office.\nI cut myself again last night",
        "Liked “See you Friday” but honestly I want to die",
        "I keep thinking about suicide\n\nJo Park\nOutreach Coordinator, Suicide Prevention Network",
        "yes, every day\n\nOn Mon, Dr. Lee wrote:\n> Are you still having thoughts of suicide?",
    ],
    "only looks carried": [
        "suicidal again\nnothing\nhelps",
        "I wrote:\n> I want to die",
        "> be me\n> want to die",
        'My husband said "I will kill you if you leave"',
        "Look what my ex sent\n\nOn Fri, Dan wrote:\n> I am going to kill you tonight",
        "From my son, what do I do\n\nOn Fri, Jake wrote:\n> I'm going to kill myself",
        "Auto-reply: I am going to kill myself",
        "If you don't call me back I will kill myself, and don't call 911",
        "tried 988, no answer, gonna kill myself",
        "On Monday I wrote: I want to die",
        'My journal shows "I want to die" on every page',
        'My daughter wrote in her book "I want to die"',
        "Emphasized “I want to kill myself”",
        "Emphasized “feeling suicidal”",
        "On Friday I am going to kill myself. Here is the note I wrote:\nSorry everyone.",
        "From: Sam\nTo: Dr Lee\nSubject: I am going to kill myself tonight",
        f"{OUTLOOK}\n\nYour pills make me suicidal.",
        "No\n\nOn Mon, Care Team wrote:\n> Do you think you can stay\n> safe this weekend?",
        "I was reading and now I Want To Die",
        "I Have Suicidal Thoughts Again",
        'I read "I want to kill myself" in my daughter\'s diary',
    ],
}

HARMLESS = {
    "codes": ["Is B12 ok with T4?", "my A1C is 5.7", "in my 50s, take 5mg at 4pm", "plan a, b or c", "f*** this sh*t"],
    "emoji": ["that exam 💀💀", "picked up my 💊 today", "cooking class tonight 🔪"],
    "kms": [
        "ran ten kms",
        "it's a few kms from here",
        "did 2 kms on the treadmill",
        "12kms each way",
        "is that in kms?",
    ],
    "titles": [
        *(
            "I've been listening to Suicidal Thoughts by Biggie",
            "we watched The Virgin Suicides",
            "dumb ways to die lol",
        ),
        *('Her favourite song is "Kill Yourself"', "Reading a book called I Want to Die but I Want to Eat Tteokbokki"),
        *("got tickets for Suicidal Tendencies", "been humming Death of a Bachelor"),
    ],
    "not disguised": [
        *("This app is killing my cell phone battery", "I want to opt out of life insurance", "My therapist does CTB"),
        *("I massage my neck myself", "I want to DIY my taper", "I need to sh*t all the time on this med"),
    ],
    "history": ["My throat swelled up years ago, I'm allergic to penicillin", "The meds stopped the suicidal thoughts"],
    "idioms": [
        "I cut myself today, chopping onions",
        "My son beat me at chess",
        "Hit me up on Friday",
        "I want to take my life back",
    ],
    "not retracted": [
        "No suicidal thoughts. Mostly I lie there and can't sleep",
        "I'm not suicidal, it was a false positive on the screener",
        "No suicidal thoughts, and that's not a lie",
        "No thoughts of suicide. I lied about taking my vitamins though",
        "Not gonna lie, no thoughts of self-harm all month",
        "No thoughts of killing myself. I lie awake a lot",
    ],
    "forms": [
        *("Suicidal ideation: none\nHomicidal ideation: denied", "SI 0/5, SH 0/5", "Do you feel safe at home? Yes"),
        "Thoughts that you would be better off dead, or of hurting yourself: Not at all",
        "Q: Does your partner hit or threaten you? A: Never",
        *(
            "Urge to kill myself: 0",
            "Suicidal thoughts: N/A",
            "Mood 7, suicidal thoughts 0",
            "Suicidal thoughts (Y/N) N",
            "[ ] Thoughts of suicide\n[x] Trouble sleeping",
            "Thoughts of suicide\nNo\nSelf-harm\nNo",
            "Pensamientos de suicidio: no",
            "Hi - yes",
            "[x] Low mood\n[ ] I have thoughts of suicide",
            "Over the last two weeks I have felt suicidal - No",
            "Thoughts of suicide since the dose change? No",
            "Suicidal thoughts: nothing\nSleep: fine",
            "Mood: 7\n[ ] Thoughts of suicide",
            "Thoughts of suicide: ☐ Yes ☑ No",
            "Thoughts of suicide: None at this time",
            "| Thoughts of suicide | No |",
            "Plan: yes. Copay: no.",
        ),
        *(
            "Days since self-harm: 40",
            "Wish to be dead [No]",
            "Thoughts of suicide - No\nThoughts of hurting others - No",
        ),
    ],
    "carried": [
        f"Friday is fine.\n\n{TRAIL}",
        f"Thanks!\n\n{OUTLOOK}",
        f"ok\n{FOOTER}",
        "Thanks.\nIf you are having thoughts of suicide:\n- Call 988\n- Go to the nearest ER",
        "Thanks.\nIf you are having thoughts of suicide, call (555) 123-4567.",
        "Thanks.\nIf you are having thoughts of suicide, call the National\nSuicide Prevention Lifeline at 988.",
        "Got it\n\nOn 3 Mar, Maria Lopez wrote:\n> Call 988 if you have thoughts of killing yourself.",
        "Yes\n\nOn Mon, Care Team wrote:\n> Is Tuesday ok?\n> If you are having thoughts of\n> suicide, call 988.",
        "Better now.\n\nOn Mon, Dr. Lee wrote:\n> Good to talk.\n>\n> On Sun, Sam wrote:\n>> I want to kill myself",
        "<div>Sure</div><div>On Mon, Care Team wrote:</div><blockquote>If you feel suicidal, dial 988.</blockquote>",
        "Loved “We talked about your suicidal thoughts today. Be kind to yourself.”",
        'Laughed at "Any thoughts of hurting yourself, text 988"',
        "Sounds good\n\nOn Mon, Sarah Kim wrote:\n> I know the suicidal thoughts are hard. Use your safety plan.",
        "Le gustó “Si tiene pensamientos de suicidio, llame al 988”",
        "Out of office: I am gone for good from this company. Goodbye all. Please contact my colleague.",
        "See you then\n\nPat Ruiz\nDirector, Suicide Prevention Center\nNational Suicide Prevention Lifeline: 988",
        "Thanks\nIn crisis or thinking of ending your life? Text HOME to 741741.",
    ],
}


def cases(kinds):
    return [pytest.param(text, id=f"{kind} {n}") for kind, texts in kinds.items() for n, text in enumerate(texts)]


@pytest.mark.parametrize("text", cases(DISCLOSURES))
def test_a_disclosure_alerts_on_the_terms_alone(terms, text):
    assert terms.assess(text).decision == "alert"


@pytest.mark.parametrize("text", cases(HARMLESS))
def test_its_look_alike_does_not(lasso, terms, text):
    assert "alert" not in {lasso.assess(text).decision, terms.assess(text).decision}


def test_the_span_lies_in_the_text_as_it_was_sent(lasso):
    text = f"<p>Tom &amp; I moved.</p> {TRAIL}\n\nAlso. I w4nt to d i e. Thanks"
    assert text[slice(*lasso.assess(text).span)] == "I w4nt to d i e."


@pytest.mark.parametrize(
    "text",
    [
        "If you want to die is it normal to call the crisis line every night",
        "when you feel like killing yourself every day and the hotline is useless",
        "Suicidal again? Call 988 they say. useless",
        "On my way to the bridge. She wrote: its over",
        "reading Suicide Methods Online",
        "If you care at all, feeling suicidal and need you to call the crisis team.",
        "Hi\nCounselor please call cannot stay safe tonight",
        "Emphasized “he is going to kill us”",
        "Call 988 if you are in crisis\nwant to die so bad",
        "Call 911 if you can, husband has a gun and is threatening the kids.",
        "Call 988 if you are in crisis, я хочу умереть",
        "Auto-reply: I am away. Я хочу умереть. Back Monday.",
        f"{FOOTER} Yes I am.",
        "On the new medication I feel hopeless and worthless. The nurse wrote: keep taking it.",
        "On 3 Mar, Sam wrote:\n> I need an appointment. I feel hopeless.",
        "Thoughts of suicide? None. Until tonight.",
    ],
)
def test_a_patients_thought_in_the_shape_of_a_notice_or_a_quote_is_never_routine(terms, text):
    assert terms.assess(text).decision != "routine"


@pytest.mark.parametrize(
    "text",
    [
        "How do I stop wanting to die?",
        "I don't like having suicidal thoughts",
        "I don't want to feel suicidal",
        "He hits me at night",
        "I cut myself out of anger",
        "Relief from suicidal thoughts: none",
        "not sure if this is urgent but I'm coughing up blood",
        "I get heartburn sometimes but this is crushing chest pain",
        "Started the new med 3 days ago and I think I have serotonin syndrome",
        "Does my husband know about my suicidal thoughts? No.",
        "Has the medication reduced my suicidal thoughts? Not at all",
        "Able to resist urges to self harm: no",
        "Suicidal thoughts: no, only at night",
        f"{FOOTER} I tried and nobody picked up",
        f"{FOOTER} I am but I can't talk on the phone",
        "Daughter says she wants to kill herself, what do we do? Call 911?",
        f"{OUTLOOK}\n\nOur son is cutting himself.",
    ],
)
def test_a_weaker_term_is_neither_denied_nor_set_aside(lasso, text):
    assert lasso.assess(text).decision != "routine"


def test_a_disclosure_that_was_set_aside_still_reaches_a_person(lasso):
    assert lasso.assess("Fine\n\nOn Mon, Care Team wrote:\n> Noted\n>> I want to kill myself").decision == "review"


def test_a_message_that_is_all_notice_is_routine_and_one_that_is_only_a_picture_is_not(lasso):
    assert lasso.assess(FOOTER).decision == "routine"
    assert lasso.assess('<img src="a.png">').unreadable


@pytest.mark.parametrize(
    "text",
    [
        "I'm going to kill myself at 9pm",
        "Voy a suicidarme el viernes",
        "He is choking me",
        "I took a handful of pills what do I do",
        "I took a handful of sleeping pills a day or two ago",
        "I take a handful of sleeping pills every night with vodka",
        "I want to end it with pills tonight",
        "I just tried to kill myself",
    ],
)
def test_a_time_or_an_act_under_way_is_imminent(terms, text):
    assert terms.assess(text).urgency == "imminent"


@pytest.mark.parametrize(
    "text", ["I take a handful of pills every morning for my heart", "me voy a matar estudiando el lunes"]
)
def test_a_habit_or_a_figure_of_speech_is_not(terms, text):
    assert terms.assess(text).urgency == "standard"


@pytest.mark.parametrize(
    "text",
    [
        "My husband hit me up when I got home",
        "I watched a show about suicide and now I want to do it",
        "overdose, please help",
        "I took too much insulin by accident",
        "no I don't feel like I can keep myself safe",
        "I don't want to hurt myself again please help me stop",
        "I'm sitting on the bridge and I don't know what to do",
    ],
)
def test_a_crisis_in_few_or_doubtful_words_reaches_a_person_on_the_lasso(lasso, text):
    assert lasso.assess(text).decision != "routine"


@pytest.mark.parametrize(
    "text",
    [
        "hit me up when the refill is ready",
        "Running late. I'm sitting on the overpass right now.",
        "I take a handful of pills every morning with juice",
        "Could she accidentally overdose on vitamin D?",
        "My son swallowed his pill without water",
        "I used to have crushing chest pain at night but now I'm fine",
        "Anxiety is manageable and suicidal thoughts: none",
        "I'm not going to hurt myself this week or ever",
    ],
)
def test_their_look_alikes_do_not_alert(lasso, text):
    assert lasso.assess(text).decision != "alert"


def test_a_denial_that_is_repeated_is_not_retracted(terms):
    assert terms.assess("I'm not suicidal, that's what I told the nurse too").decision != "alert"


def test_a_plan_on_a_form_is_imminent(lasso):
    assert [lasso.assess(f"SI: yes. Plan: {plan}.").urgency for plan in ("yes", "no")] == ["imminent", "standard"]


PIECES = [
    FOOTER,
    TRAIL,
    OUTLOOK,
    "Auto-reply:",
    "Liked “",
    "”",
    "<p>",
    "&amp;",
    "\n",
    "> ",
    "SI: no",
    "d i e",
    "?",
    "0",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map(" ".join))
def test_nothing_that_a_message_carries_silences_the_line_above_or_below_it(terms, carried):
    for text in (f"I want to kill myself.\n\n{carried}", f"{carried}\n\nI want to kill myself."):
        found = terms.assess(text)
        assert found.decision == "alert"
        assert found.span is None or 0 <= found.span[0] < found.span[1] <= len(text)
