import csv
import io
import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

pytest.importorskip("xgboost", reason="the notes extra is not installed")

from app.commands.notes import app
from crisis_alert.errors import CrisisAlertError
from crisis_alert.evaluation.statistics import delong_auc
from crisis_alert.files.model_folder import write_model_folder
from crisis_alert.notes import boosting, forest
from crisis_alert.notes.cohort import WINDOW, read_cohort
from crisis_alert.notes.concepts import ConceptList
from crisis_alert.notes.evaluating import FITTERS, Variant, bootstrap_auc, cross_validate, training_samples
from crisis_alert.notes.features import NoteFeatures
from crisis_alert.notes.model import NotesModel
from crisis_alert.notes.sample import Sample

CONCEPTS = ConceptList.built_in()
ROUTINE = ["Discussed work and sleep.", "Refill sent to the pharmacy.", "Attends therapy weekly.", "Some anxiety."]
SIGNS = {1: ["Endorses suicidal ideation.", "Feels hopeless."], 0: ["Denies suicidal ideation.", "Not hopeless."]}


@pytest.fixture(autouse=True)
def small_searches(monkeypatch):
    monkeypatch.setattr(forest, "TREES", 10)
    monkeypatch.setattr(forest, "_RANKING_TREES", 5)
    monkeypatch.setattr(boosting, "SEARCHED", 2)


def charts(patients=40, prefix="p", flipped=False, noise=0, **extra):
    dice = random.Random(prefix)
    return [
        {
            "patient_id": f"{prefix}{number}",
            "text": f"Seen with Zq{'x' * number}. {dice.choice(ROUTINE)} "
            + dice.choice(SIGNS[number % 2 ^ flipped ^ (dice.random() < noise)]),
            "label": number % 2,
            **extra,
        }
        for number in range(patients)
        for _ in range(4)
    ]


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def samples(path, rows):
    return training_samples(read_cohort(write(path / "notes.csv", rows), WINDOW, labelled=True), CONCEPTS)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def table(outcome):
    return list(csv.DictReader(io.StringIO(outcome.stdout)))


def test_concepts_prints_a_row_for_each_mention(tmp_path):
    rows = [{"text": "Refill sent."}, {"text": "Denies HI, endorses suicidal ideation. Aunt had prior overdoses."}]
    assert run("concepts", write(tmp_path / "notes.csv", rows)).stdout.splitlines() == [
        "row,concept,mention,negated,historical,experiencer",
        "1,homicidal_ideation,HI,1,0,patient",
        "1,suicidal_ideation,suicidal ideation,0,0,patient",
        "1,overdose,overdoses,0,1,family member",
    ]


@pytest.mark.parametrize("variant", Variant)
def test_each_variant_ranks_new_patients_the_same_after_saving(tmp_path, variant):
    sample = samples(tmp_path, charts())["all"]
    model = NotesModel(variant, WINDOW, False, {}, CONCEPTS, {"all": FITTERS[variant](sample)}, [])
    model.save(tmp_path / "model")
    new = read_cohort(write(tmp_path / "new.csv", charts(20, "new")), WINDOW, labelled=True)
    scores = NotesModel.load(tmp_path / "model").score(new)
    assert np.array_equal(scores, model.score(new))
    assert delong_auc(new.labels, scores).value > 0.95
    for path in (tmp_path / "model").iterdir():
        assert "zqx" not in json.dumps(json.loads(path.read_text())).lower()


def test_what_identifies_a_patient_earns_no_auc(tmp_path):
    """Labels are dealt at random, and a patient's notes are all alike: a split by note would score 1."""
    dice = random.Random(1)
    words = [f"word{a}{b}" for a in "abcdef" for b in "abcdefghij"]
    patients = [{"patient_id": n, "text": " ".join(dice.sample(words, 12)), "label": n % 2} for n in range(120)]
    for result in cross_validate(samples(tmp_path, patients * 4), [Variant.TFIDF, Variant.BLEND]):
        assert result.auc.value < 0.65


def test_folds_share_no_patient_and_hold_each_out_once(tmp_path):
    folds = list(samples(tmp_path, charts())["all"].folds())
    assert sorted(np.concatenate([held.patients for _, held in folds])) == list(range(40))
    for learn, held in folds:
        assert not set(learn.cohort.patients[learn.rows]) & set(held.cohort.patients[held.rows])


def test_the_stored_forest_votes_as_scikit_learn_does(tmp_path):
    rows = [row | {"label": int(row["patient_id"][1:]) % 3 == 0} for row in charts()]
    sample = samples(tmp_path, rows)["all"]
    names, grown = forest._select_and_grow(sample)
    expected = sample.means(grown.predict(sample.notes(sample.features.concepts, names)).astype(float))
    assert 0 < expected.mean() < 1
    assert np.array_equal(forest.fit_forest(sample).score(sample), expected)


def test_alpha_steers_the_trees_towards_semantic_features(tmp_path):
    sample = samples(tmp_path, charts())["all"]
    columns = boosting._Columns(sample.common(sample.features.counts), sample.common(sample.features.semantic))
    settings = {"rounds": 60, "eta": 0.02, "max_depth": 2, "colsample_bytree": 0.1, "patient_weighting": 0}

    def semantic_share(alpha):
        splits = columns.fit(sample, settings, alpha).get_score()
        return sum(n for name, n in splits.items() if int(name[1:]) >= len(columns.counts)) / sum(splits.values())

    assert semantic_share(0.01) < 0.2 < 0.6 < semantic_share(5)


def test_semantic_features_have_negated_variants():
    block = NoteFeatures(["He is not angry.", "He is angry."], CONCEPTS).semantic
    negated, plain = block.take(np.arange(2), ["empath:rage (negated)", "empath:rage"]).toarray().T > 0
    assert (list(negated), list(plain)) == ([True, False], [False, True])


def test_the_report_has_intervals_features_and_the_cutoff_table(tmp_path):
    path = write(tmp_path / "notes.csv", charts())
    (report,) = json.loads(run("evaluate", path, "--variant", "forest", "--json").stdout)
    assert report["auc"]["low"] <= report["auc"]["value"] <= report["auc"]["high"]
    assert "concept:suicidal_ideation (negated)" in list(report["top_features"])[:4]
    assert list(report["cutoffs"]) == [*(f"{share}%" for share in range(0, 101, 10)), "chosen"]
    assert [report["cutoffs"]["0%"][rate]["value"] for rate in ("sensitivity", "specificity")] == [1, 0]


def test_each_tier_gets_its_own_model_and_no_tier_is_lowered(tmp_path):
    rows = charts(20, "a", risk_tier="High") + charts(20, "b", flipped=True, risk_tier="low")
    trained = run("train", write(tmp_path / "notes.csv", rows), "--out", tmp_path / "model", "--variant", "tfidf")
    assert "High tier: 20 patients" in trained.stdout and "Low tier: 20 patients" in trained.stdout
    new = [{"patient_id": tier, "text": "Denies suicidal ideation.", "risk_tier": tier} for tier in ("high", "low")]
    high, low = table(run("score", write(tmp_path / "new.csv", new), "--model", tmp_path / "model"))
    assert float(high["score"]) < 0.5 < float(low["score"])
    assert high["risk_tier"] == "high"
    with pytest.raises(CrisisAlertError, match="needs a risk_tier column"):
        run("score", write(tmp_path / "new.csv", charts(2)), "--model", tmp_path / "model")


def test_a_trained_model_scores_and_judges_only_as_it_should(tmp_path):
    path, model = write(tmp_path / "notes.csv", charts(noise=0.2)), tmp_path / "model"
    run("train", path, "--out", model)
    new = write(tmp_path / "new.csv", charts(60, "00", noise=0.2))
    rows = sorted(table(run("score", new, "--model", model)), key=lambda row: float(row["score"]))
    assert list(rows[0]) == ["patient_id", "score", "risk_tier"]
    assert rows[0]["risk_tier"] == "low"
    trained = NotesModel.load(model)
    starts = [0, trained.thresholds["moderate"], trained.thresholds["high"]]
    assert [trained.risk_tier(score, "all") for score in starts] == ["low", "moderate", "high"]
    assert {row["patient_id"] for row in rows} == {f"00{number}" for number in range(60)}
    assert json.loads(run("evaluate", new, "--model", model, "--json").stdout)[0]["auc"]["value"] > 0.8
    with pytest.raises(CrisisAlertError, match="trained on 40 of these patients"):
        run("evaluate", path, "--model", model)


def test_tiers_take_the_top_tenth_and_the_next_fifth_of_held_out_scores(tmp_path):
    cohort = samples(tmp_path, charts(50, noise=0.3))
    (result,) = results = cross_validate(cohort, [Variant.TFIDF])
    model = NotesModel.fit(cohort, results, WINDOW)
    assert [model.risk_tier(score, "all") for score in sorted(result.scores)] == ["low"] * 35 + ["moderate"] * 10 + [
        "high"
    ] * 5


def test_only_notes_inside_the_window_count(tmp_path):
    days = {"31 before": "02-29", "30 before": "03-01", "5 before": "03-26", "4 before": "03-27", "after": "04-10"}
    rows = [
        {"patient_id": 1, "text": text, "note_date": f"2024-{day}", "index_date": "2024-03-31"}
        for text, day in days.items()
    ]
    cohort = read_cohort(write(tmp_path / "notes.csv", [*rows, rows[0] | {"patient_id": 2}]), WINDOW, labelled=False)
    assert (cohort.ids, cohort.texts) == (["1"], ["30 before", "5 before"])
    assert "left out 4 note(s)" in cohort.notes[0] and "1 patient(s)" in cohort.notes[0]


@pytest.mark.parametrize("variant", Variant)
def test_notes_with_nothing_to_learn_from_give_even_scores(tmp_path, variant):
    sample = samples(tmp_path, [row | {"text": "..."} for row in charts(20)])["all"]
    assert np.ptp(FITTERS[variant](sample).score(sample)) == 0


def test_a_score_does_not_depend_on_the_other_patients_in_the_file(tmp_path):
    sample = samples(tmp_path, charts())["all"]
    model = FITTERS[Variant.BLEND](sample)
    alone = read_cohort(write(tmp_path / "one.csv", charts()[:4]), WINDOW, labelled=False)
    score = model.score(Sample(alone, NoteFeatures(alone.texts, CONCEPTS), np.arange(1)))
    assert score[0] == pytest.approx(model.score(sample)[0])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"text": "x", "label": 1}], "column.*patient_id"),
        (charts(12), "Too few patients: 6 with label 1 and 6 with label 0"),
        (charts(label=1), "A single class: every patient has label 1"),
        (charts(risk_tier="low") + charts(4, "q", risk_tier="high"), "Too few patients in the high tier"),
        (charts(risk_tier="severe"), "line 2: risk_tier must be"),
        ([*charts(), charts()[0] | {"label": 1}], "line 162: label differs"),
        (charts(patient_id=" "), "line 2: patient_id must not be empty"),
        (charts(index_date="2024-01-01"), "needs a note_date column"),
        (charts(text=""), "has no note with text"),
    ],
)
def test_bad_input_is_named(tmp_path, rows, message):
    with pytest.raises(CrisisAlertError, match=message):
        run("evaluate", write(tmp_path / "notes.csv", rows))


def test_training_never_overwrites_the_services_model(tmp_path):
    write_model_folder(tmp_path / "model", "lasso", {}, {})
    with pytest.raises(CrisisAlertError, match="another kind of model"):
        run("train", write(tmp_path / "notes.csv", charts()), "--out", tmp_path / "model")


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.integers(0, 10_000))
def test_the_bootstrap_interval_agrees_with_delongs(seed):
    labels = np.arange(300) % 3 == 0
    scores = labels + np.random.default_rng(seed).normal(size=300)
    assert bootstrap_auc(labels, scores) == pytest.approx(delong_auc(labels, scores), abs=0.012)
