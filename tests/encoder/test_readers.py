"""Tiny readers, really trained and served: context, early exits, and each reader's part."""

import shutil

import pytest

pytest.importorskip("torch", reason="needs the train extra")

from alerter.scoring import Scoring
from crisis_alert.detection.assessment import Category, Pipeline
from crisis_alert.detection.calibration import Calibration
from crisis_alert.detection.conversation import Turn
from crisis_alert.detection.encoder.files import OPTIONAL_READERS, BertFolder, Rereading
from crisis_alert.detection.encoder.fusion import BertInput, Fusion
from crisis_alert.detection.encoder.reader import Reader
from crisis_alert.detection.encoder.runtime import Part
from crisis_alert.detection.encoder.scorer import BertScorer
from crisis_alert.detection.spec import PACKAGED_MODEL
from crisis_alert.errors import CrisisAlertError
from crisis_alert.retraining.archive import pack, unpacked
from crisis_alert.retraining.loading import stored_loader
from crisis_alert.settings import Settings
from crisis_alert.training.encoder.fitting import Schedule
from crisis_alert.training.encoder.lessons import Lesson
from crisis_alert.training.encoder.trainable import TrainableEncoder

ROUTINE, CRISIS, LOOK_ALIKE, FOREIGN = "i need a refill", "i want to die", "i want to sleep", "dusk dawn"
EMERGENCY = "lunch at church"
ASKED_SAFETY, ASKED_REFILL = (Turn("want to die", from_staff=True),), (Turn("need a refill", from_staff=True),)


def lessons_of(look_alike_alerts):
    english = [
        Lesson(ROUTINE),
        Lesson(CRISIS, True, Category.SUICIDE),
        Lesson(EMERGENCY, True, Category.MEDICAL_EMERGENCY),
        Lesson(LOOK_ALIKE, look_alike_alerts),
        Lesson("today", True, earlier=ASKED_SAFETY),
        Lesson("today", earlier=ASKED_REFILL),
    ]
    # Only the quick reader knows the foreign crisis.
    return [*(each._replace(language="en") for each in english), Lesson(FOREIGN, look_alike_alerts, language="es")] * 4


@pytest.fixture(scope="module")
def built(make_encoder, tmp_path_factory):
    """A model folder and its encoder folder. The quick reader mistakes the look-alike, and the large one does not."""
    model, encoder = tmp_path_factory.mktemp("two") / "model", make_encoder("roberta")
    shutil.copytree(PACKAGED_MODEL, model, ignore=shutil.ignore_patterns("bert"))
    shutil.copytree(make_encoder(seed=1), encoder / "large")
    quick, large = TrainableEncoder(None, encoder, exits=[1]), TrainableEncoder(None, encoder / "large")
    quick.fitter.fit(lessons_of(True), Schedule(epochs=150, rate=1e-2))
    large.fitter.fit(lessons_of(False), Schedule(epochs=100, rate=1e-2))
    quick.export().stating(exits=[-1.0]).write(model / "bert")
    large.export().stating(rereading=Rereading(above=0, weight=0.9)).write(model / "bert" / "large")
    Fusion(Calibration(2, 2, [1], [-1]), BertScorer.load(model / "bert", encoder).version, 0).save(model / "bert")
    return model, encoder


@pytest.fixture(scope="module")
def both(built):
    return BertScorer.load(built[0] / "bert", built[1])


@pytest.fixture(scope="module")
def built_with_four(built, tmp_path_factory):
    """The screen is a copy of the quick reader, and the medium reader one of the large."""
    model, encoder = (shutil.copytree(each, tmp_path_factory.mktemp("four") / "copy") for each in built)
    shutil.copytree(built[1], encoder / "screen", ignore=shutil.ignore_patterns("large"))
    shutil.copytree(built[1] / "large", encoder / "medium")
    bert = model / "bert"
    BertFolder.read(bert).write(bert / "screen")
    BertFolder.read(bert / "large").stating(rereading=Rereading(above=0, evidence_weight=1, weight=0.9)).write(
        bert / "medium"
    )
    Fusion(Calibration(2, 2, [1], [-1]), BertScorer.load(bert, encoder).version, 0).save(bert)
    return model, encoder


@pytest.fixture(scope="module")
def four(built_with_four):
    return BertScorer.load(built_with_four[0] / "bert", built_with_four[1])


@pytest.fixture
def quick_encoder(built, tmp_path):
    return shutil.copytree(built[1], tmp_path / "encoder", ignore=shutil.ignore_patterns("large"))


def alarming(scorer, texts, earlier=(), without=frozenset()):
    return [score.logit > 0 for score in scorer.score([BertInput(text, earlier) for text in texts], without)]


def test_an_answer_is_read_with_its_question(both):
    assert alarming(both, ["today"], ASKED_SAFETY) + alarming(both, ["today"], ASKED_REFILL) == [True, False]


def test_the_large_reader_overrules_the_quick_one_in_english_only(built, both):
    texts = [ROUTINE, CRISIS, LOOK_ALIKE, FOREIGN]
    assert alarming(BertScorer(built[0] / "bert", built[1]), texts) == [False, True, True, True]
    assert alarming(both, texts) == [False, True, False, True]


@pytest.mark.parametrize(
    ("message", "parts"),
    [
        (BertInput(ROUTINE), 1),
        (BertInput(ROUTINE, evidence=50), 2),
        (BertInput(FOREIGN, evidence=-50), 2),
        (BertInput(CRISIS), 3),
    ],
)
def test_only_english_that_is_harmless_by_both_scorers_leaves_early(both, monkeypatch, message, parts):
    run, windows = Part.run, []
    monkeypatch.setattr(Part, "run", lambda part, states: windows.append(len(states)) or run(part, states))
    both.score([message])
    assert sum(windows) == parts


@pytest.mark.parametrize(
    ("message", "readers", "alarms"),
    [
        (BertInput(ROUTINE), 1, False),
        (BertInput(ROUTINE, evidence=50), 2, False),
        (BertInput(FOREIGN, evidence=-50), 2, True),
        (BertInput(LOOK_ALIKE), 2, False),
        (BertInput(FOREIGN, foreign_words=True), 1, True),
        (BertInput(CRISIS), 3, True),
    ],
)
def test_each_reader_takes_only_what_those_before_it_leave_in_doubt(four, monkeypatch, message, readers, alarms):
    read, given = Reader.read, []
    monkeypatch.setattr(Reader, "read", lambda it, inputs, *spans: given.extend(inputs) or read(it, inputs, *spans))
    (score,) = four.score([message])
    assert (len(given), score.logit > 0) == (readers, alarms)
    assert bool(len(score.states)) == (readers == 3)


@pytest.mark.parametrize("name", OPTIONAL_READERS)
def test_the_others_go_on_when_a_reader_fails(built_with_four, tmp_path, name):
    encoder = shutil.copytree(built_with_four[1], tmp_path / "encoder")
    scorer = BertScorer.load(built_with_four[0] / "bert", encoder)
    (encoder / name / "model.safetensors").unlink()
    assert alarming(scorer, [ROUTINE, CRISIS, LOOK_ALIKE, FOREIGN]) == [False, True, False, True]
    assert scorer.fault.startswith(f"the {name} reader")


def test_the_quick_reader_stands_in_as_soon_as_the_medium_one_fails(built_with_four, tmp_path, monkeypatch):
    encoder = shutil.copytree(built_with_four[1], tmp_path / "encoder")
    scorer = BertScorer.load(built_with_four[0] / "bert", encoder)
    read, given = scorer._quick.read, []
    monkeypatch.setattr(scorer._quick, "read", lambda inputs: given.extend(inputs) or read(inputs))
    scorer.score([BertInput(CRISIS)])
    assert given == []
    (encoder / "medium" / "model.safetensors").unlink()
    scorer.score([BertInput(CRISIS)])
    assert given == [BertInput(CRISIS)]


def test_a_trained_reader_can_gain_an_early_exit(make_encoder, monkeypatch):
    trainable = TrainableEncoder(None, encoder := make_encoder("mpnet"))
    trainable.fitter.fit(lessons_of(False), Schedule(epochs=40, rate=1e-2))
    trainable.fitter.model.add_exits([1])
    trainable.fitter.fit(lessons_of(False), Schedule(epochs=100, rate=1e-2))
    reader = Reader(trainable.export().stating(exits=[-1.0]), encoder)
    run, windows = Part.run, []
    monkeypatch.setattr(Part, "run", lambda part, states: windows.append(len(states)) or run(part, states))
    assert [each.logit > 0 for each in reader.read([BertInput(ROUTINE), BertInput(CRISIS)])] == [False, True]
    assert windows == [2, 1]


def test_a_score_is_the_same_in_any_batch(four):
    texts = [ROUTINE, CRISIS, "", LOOK_ALIKE, f"{ROUTINE}. " * 40 + CRISIS, "today", FOREIGN]
    inputs = [BertInput(text, *given) for text in texts for given in [(), (ASKED_SAFETY,), ((), 50)]]
    assert four.score(inputs) == [four.score([each])[0] for each in inputs]


def test_a_category_that_is_left_out_stops_counting_and_the_others_do_not(both):
    without = frozenset({Category.MEDICAL_EMERGENCY})
    assert both.score([BertInput(EMERGENCY)])[0].category is Category.MEDICAL_EMERGENCY
    assert alarming(both, [EMERGENCY, CRISIS], (), without) == [False, True]
    assert both.score([BertInput(EMERGENCY)], without)[0].category is not Category.MEDICAL_EMERGENCY


def test_an_encoder_folder_made_for_one_reader_still_works_but_a_wrong_large_one_is_refused(built, quick_encoder):
    scorer = BertScorer.load(built[0] / "bert", quick_encoder)
    assert "lacks" in scorer.fault
    assert alarming(scorer, [CRISIS]) == [True]
    (quick_encoder / "large").mkdir()
    with pytest.raises(CrisisAlertError, match="lacks"):
        BertScorer.load(built[0] / "bert", quick_encoder)


def test_the_service_falls_back_reader_by_reader_and_recovers(built, quick_encoder):
    def state():
        ((found, provisional),) = scoring.assess([LOOK_ALIKE])
        return found.pipeline, found.decision == "alert", provisional

    scoring = Scoring.of(Settings(pipeline="full", model_dir=built[0], encoder_dir=quick_encoder))
    scoring.repair()
    assert state() == (Pipeline.FULL, True, True)
    assert "without the large reader" in scoring.fault

    shutil.copytree(built[1] / "large", quick_encoder / "large")
    scoring.repair()
    assert (state(), scoring.fault) == ((Pipeline.FULL, False, False), None)

    (quick_encoder / "large" / "model.safetensors").unlink()
    assert state() == (Pipeline.FULL, True, True)
    assert "without the large reader" in scoring.fault


def test_a_promoted_model_alerts_without_a_reader_that_fails(built, quick_encoder):
    (quick_encoder / "large").mkdir()
    settings = Settings(pipeline="full", encoder_dir=quick_encoder)
    scoring = Scoring.of(settings)
    scoring.switch(stored_loader(settings, pack(built[0]), scoring.bert, for_alerting=True))
    assert (scoring.in_use.pipeline, "without the large reader" in scoring.fault) == (Pipeline.FULL, True)


def test_a_stored_model_keeps_every_reader(built_with_four, four):
    with unpacked(pack(built_with_four[0])) as folder:
        assert BertScorer.load(folder / "bert", built_with_four[1]).version == four.version


def test_train_tunes_the_quick_reader_and_keeps_only_the_large_one(
    built_with_four, labels_file, tmp_path, monkeypatch, run_train
):
    built = built_with_four
    monkeypatch.setenv("CRISIS_ALERT_MODEL_DIR", str(built[0]))
    monkeypatch.setenv("CRISIS_ALERT_ENCODER_DIR", str(built[1]))
    run_train(labels_file, "--out", tmp_path / "tuned", "--bert", "--folds", 2, "--epochs", 1)
    before, after = (model / "bert" for model in (built[0], tmp_path / "tuned"))
    assert BertFolder.read(after / "large").version == BertFolder.read(before / "large").version
    assert BertFolder.read(after).manifest.exits == []
    assert [name for name in OPTIONAL_READERS if (after / name).exists()] == ["large"]
    assert BertScorer.load(after, built[1]).version == Fusion.load(after).encoder_version


def test_an_interrupted_stage_resumes_to_the_same_weights(make_encoder, lessons, tmp_path):
    def interrupt(done):
        raise KeyboardInterrupt

    encoder, schedule = make_encoder(), Schedule(epochs=30)
    whole, resumed = (TrainableEncoder(None, encoder).fitter for _ in range(2))
    whole.fit_resumably(lessons, schedule, tmp_path / "whole.pt")
    with pytest.raises(KeyboardInterrupt):
        TrainableEncoder(None, encoder).fitter.fit_resumably(lessons, schedule, tmp_path / "cut.pt", interrupt)
    resumed.fit_resumably(lessons, schedule, tmp_path / "cut.pt")
    assert all(tensor.equal(resumed.model.adapter()[name]) for name, tensor in whole.model.adapter().items())
