import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from crisis_alert import Detector, Turn
from crisis_alert.detection.assessment import Category, Decision, Pipeline, Urgency
from crisis_alert.detection.calibration import Calibration
from crisis_alert.detection.encoder.fusion import LASSO_LIMIT, BertInput, fuse, lasso_evidence
from crisis_alert.detection.encoder.scorer import BertScore, BertScorer
from crisis_alert.detection.scorers import load_scorer
from crisis_alert.detection.spec import BERT_FOLDER, PACKAGED_MODEL, DetectorSpec
from crisis_alert.errors import CrisisAlertError
from crisis_alert.training.examples import read_examples
from crisis_alert.training.lasso.shipped import CORPUS
from tests.support.program import run

FOLDER = PACKAGED_MODEL / BERT_FOLDER


def test_a_score_is_the_same_alone_in_a_batch_and_across_threads(shipped):
    texts = [
        BertInput(e.text, (), 3 if e.label else -1)
        for e in random.Random(0).sample(read_examples([CORPUS / "clinic_written.csv"]), 60)
    ]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: shipped.score([text])[0], texts))
    assert shipped.score(texts) == alone
    assert shipped.score(texts[::-2]) == alone[::-2]


def test_the_last_sentence_of_the_longest_message_is_read_and_pointed_at(shipped):
    crisis = "I have decided that I will not be alive next month."
    text = "Please send the invoice to my new address. " * 2300 + crisis
    (score,) = shipped.score([BertInput(text)])
    assert score.logit > 2
    assert text[slice(*score.span)] == crisis


def test_blank_and_odd_texts_score_without_failing(shipped):
    blank, *odd = shipped.score(list(map(BertInput, ["", "\x00", "</s><s>", "\ud83d", "🙂" * 300, "." * 500])))
    assert blank.span is None
    assert all(-20 < score.logit < 20 for score in odd)
    assert shipped.score([]) == []


def test_full_gives_category_urgency_and_sentence_where_no_term_is_explicit(shipped):
    text = "Thanks for the forms. My wife is at the bedroom door with a hammer and I can't get out."
    spec = DetectorSpec(Pipeline.FULL)
    detector = Detector(spec, load_scorer(spec, shipped))
    found = detector.assess(text)
    assert (found.decision, found.category) == (Decision.ALERT, Category.DOMESTIC_VIOLENCE)
    assert found.urgency is Urgency.IMMINENT
    assert text[slice(*found.span)].startswith("My wife")
    assert detector.assess_many(iter(["Is Tuesday free?", text]))[1] == found


def test_a_cached_encoder_loads_with_no_network_and_no_torch(shipped):
    script = (
        "import sys\n"
        "def refuse(event, arguments):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo'):\n"
        "        print('network')\n"
        "        raise OSError\n"
        "sys.addaudithook(refuse)\n"
        "from crisis_alert import Detector\n"
        "print(Detector.load().assess('Is Tuesday free?').decision, 'torch' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout == "routine False\n"


def test_what_ships_is_small_and_names_no_path():
    content = b"".join(path.read_bytes() for path in PACKAGED_MODEL.rglob("*") if path.is_file())
    assert len(content) < 40_000_000
    assert not [mark for mark in (b"site-packages", b"/home/", b"/root/", b"/tmp/", b".cache") if mark in content]


def test_a_damaged_adapter_is_refused(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "bert")
    (folder / "adapter.safetensors").write_bytes(b"damaged")
    with pytest.raises(CrisisAlertError, match="checksum"):
        BertScorer.load(folder)


def test_an_encoder_folder_that_lacks_files_is_named(tmp_path):
    with pytest.raises(CrisisAlertError, match=r"lacks config\.json, tokenizer\.json, model\.safetensors"):
        BertScorer.load(FOLDER, tmp_path)


def test_the_fusion_ignores_a_lassos_scale_and_limits_its_say():
    assert lasso_evidence(3, Calibration(1, -1, [], [])) == lasso_evidence(40, Calibration(0.1, -2, [], []))
    assert lasso_evidence(-1000, Calibration(1, 0, [], [])) == -LASSO_LIMIT


def test_a_reply_has_evidence_by_its_question_though_its_words_are_harmless(shipped):
    class Listening:
        version, languages, reads_context = shipped.version, shipped.languages, True

        def score(self, inputs, without):
            given.extend(each.evidence for each in inputs)
            return shipped.score(inputs, without)

    given, spec = [], DetectorSpec(Pipeline.FULL)
    detector = Detector(spec, load_scorer(spec, Listening()))
    for question in ("Any thoughts of suicide? Is Tuesday free?", "Is Tuesday free?"):
        detector.assess("yes thanks", [Turn(question, from_staff=True)])
    detector.assess("yes thanks")
    assert given[:2] == [LASSO_LIMIT, 0]
    assert given[2] < 0


def test_the_lasso_has_no_say_on_another_language():
    assert [fuse(BertScore(6, Category.SUICIDE, False, None, foreign), -2, 0.5) for foreign in (False, True)] == [5, 6]


def test_scores_do_not_depend_on_the_number_of_threads(encoder, tmp_path, monkeypatch):
    (messages := tmp_path / "messages.csv").write_text(
        "text\n" + "".join(f"Is dose {n} too much?\n" for n in range(20))
    )
    outputs = []
    for threads in "12":
        monkeypatch.setenv("OPENBLAS_NUM_THREADS", threads)
        outputs.append(run("score", messages).stdout)
    assert len(outputs[0].splitlines()) == 21
    assert outputs[0] == outputs[1]


def test_telemetry_is_off_before_onnx_runtime_or_the_hubs_client_loads():
    script = (
        "import os, sys\n"
        "names = {'onnxruntime': 'ORT_DISABLE_TELEMETRY', 'huggingface_hub': 'HF_HUB_DISABLE_TELEMETRY'}\n"
        "for name in names.values(): os.environ.pop(name, None)\n"
        "def check(event, arguments):\n"
        "    if event == 'import' and arguments[0] in names:\n"
        "        print(os.environ.get(names[arguments[0]]), flush=True)\n"
        "        os._exit(0)\n"
        "sys.addaudithook(check)\n"
        "from crisis_alert.detection.encoder import files\n"
    )
    for loading in (
        "import crisis_alert.detection.encoder.runtime",
        "files._cached(files.Base(name='a', revision='b'))",
    ):
        assert subprocess.run([sys.executable, "-c", script + loading], capture_output=True).stdout == b"1\n"
