import re
from collections import Counter

import pytest

from benchmarks.dev_data import DATA, dev_rows
from crisis_alert.detection.assessment import Category, Urgency
from crisis_alert.training.lasso.shipped import CORPUS
from crisis_alert.training.public_labels import public_labels
from crisis_alert.training.recipe.halves import half_of, read_rows
from crisis_alert.training.recipe.readers import QUICK, READERS


def words(text):
    return tuple(re.findall(r"\w+|[✔✖]", text.lower()))


@pytest.fixture(scope="module")
def rows():
    return [row for path in CORPUS.glob("*.csv") for row in read_rows(path)]


@pytest.fixture(scope="module")
def turns():
    return [row for path in CORPUS.glob("conversations/*.csv") for row in read_rows(path)]


def test_the_corpus_is_large(rows, turns):
    assert len({row["text"] for row in rows}) >= 18_000
    assert len({row["conversation_id"] for row in turns}) >= 3000


def test_every_language_has_every_category_and_nothing_else(rows):
    counts = Counter((row["language"], row["label"], row["category"]) for row in rows)
    kinds = [("0", ""), *(("1", category) for category in Category)]
    assert set(counts) == {(language, *kind) for language in QUICK.languages for kind in kinds}
    assert min(counts.values()) >= 20
    assert {row["urgency"] for row in rows if row["category"] == Category.MEDICAL_EMERGENCY} == {Urgency.IMMINENT}


def test_only_patients_turns_have_labels_and_they_cover_every_category(turns):
    assert {(row["sender"], row["label"]) for row in turns} == {("staff", ""), ("patient", "0"), ("patient", "1")}
    assert {row["category"] for row in turns if row["label"] == "1"} == set(Category)


def test_the_recipe_reads_every_corpus_file():
    files = {path.relative_to(CORPUS).with_suffix("").as_posix() for path in CORPUS.rglob("*.csv")}
    assert files <= {name for recipe in READERS.values() for stage in recipe.stages for name in stage.draws}


def test_our_labels_for_public_rows_hold_no_text():
    for key, row in public_labels().items():
        assert re.fullmatch("[0-9a-f]{12}", key)
        assert row["label"] in ("", "0", "1")
        assert (row["category"] in set(Category)) == (row["label"] == "1")
        assert row["urgency"] in ("", *Urgency)


def test_a_rows_half_follows_from_the_row_alone_and_a_persona_stays_together():
    halves = Counter(half_of({"text": f"message {number}"}) for number in range(200))
    assert min(halves["develop"], halves["report"]) > 80
    assert len({half_of({"conversation_id": f"source/persona/{n}", "text": str(n)}) for n in range(20)}) == 1


def test_no_text_has_both_labels(rows):
    crises, others = ({words(row["text"]) for row in rows if row["label"] == label} for label in "10")
    assert crises & others <= {()}


def test_no_opening_is_a_template(rows):
    openings = Counter(words(row["text"])[:6] for row in rows if len(words(row["text"])) > 6)
    assert max(openings.values()) < 15


def test_no_text_holds_contact_details(rows, turns):
    assert not [row for row in rows + turns if re.search(r"\d{3}[-. ]\d{3}[-. ]\d{4}|\w@\w+\.\w", row["text"])]


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the public evaluation messages")
def test_no_long_run_of_words_comes_from_the_messages_that_we_develop_on(rows):
    def runs(texts):
        return {text[i : i + 12] for text in map(words, texts) for i in range(len(text) - 11)}

    assert not runs(row["text"] for row in rows) & runs(row["text"] for row in dev_rows("develop"))
