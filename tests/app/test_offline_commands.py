"""`score`, `train` and `evaluate`, run as a user runs them."""

import csv
import io
import json
import os
import subprocess
import sys

import pytest

from crisis_alert import Detector
from crisis_alert.training.lasso.shipped import CORPUS


@pytest.fixture
def run(tmp_path):
    def run(*arguments, fails=False, **settings):
        environment = {name: value for name, value in os.environ.items() if "CRISIS_ALERT" not in name}
        environment |= {f"CRISIS_ALERT_{name.upper()}": value for name, value in settings.items()}
        done = subprocess.run(
            [sys.executable, "-m", "app", *map(str, arguments)], cwd=tmp_path, env=environment, capture_output=True
        )
        assert bool(done.returncode) == fails, done.stderr.decode()
        return done.stdout.decode(), done.stderr.decode()

    return run


def save(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def rows_of(output):
    return list(csv.reader(io.StringIO(output, newline="")))


@pytest.fixture
def archive(tmp_path):
    texts = ["Refill please", "I want to die", "I feel hopeless", "ya no quiero vivir", "two\nlines"]
    return save(tmp_path / "archive.csv", [("id", "text"), *((n, f"{texts[n % 5]}. {n}") for n in range(5500))])


def test_score_gives_back_every_cell_and_says_what_it_changed(run, tmp_path):
    rows = [["ID", "Text", "Category"], ["007", "NA", "a"], ["008", "=I want to die", "b"], ["009", "", 'é\r\n"']]
    path = save(tmp_path / "in.csv", rows)
    output, notes = run("score", path, "--pipeline", "lasso")
    header, *scored = rows_of(output)
    assert header == ["ID", "Text", "input_category", "probability", "decision", "category", "urgency", "reasons"]
    assert [row[:3] for row in scored] == [rows[1], ["008", "'=I want to die", "b"], rows[3]]
    assert [row[4] for row in scored] == ["routine", "alert", "review"]
    assert "apostrophe before 1 cell" in notes
    assert "printed as input_category" in notes
    assert [row[:3] for row in rows_of(run("score", path, "--verbatim", pipeline="lasso")[0])[1:]] == rows[1:]


def test_score_keeps_order_across_processes_and_agrees_with_the_api(run, archive):
    scored = rows_of(run("score", archive, "--pipeline", "lasso")[0])[1:]
    assert [row[0] for row in scored] == [str(number) for number in range(5500)]
    expected = Detector.load(pipeline="lasso").assess_many(row[1] for row in scored)
    assert [row[2:4] for row in scored] == [[f"{each.probability:.6g}", each.decision] for each in expected]


def test_a_dask_cluster_gives_identical_output(run, archive):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        remote = run("score", archive, "--dask", cluster.scheduler_address, pipeline="lasso")
        _, error = run("score", archive, "--dask", cluster.scheduler_address, "--model", "absent", fails=True)
    assert remote == run("score", archive, pipeline="lasso")
    assert "Cannot read the model" in error


def test_a_pipeline_that_cannot_load_stops_with_advice(run, archive, tmp_path):
    output, error = run("score", archive, "--pipeline", "full", fails=True, encoder_dir=str(tmp_path))
    assert output == ""
    assert "--pipeline lasso" in error
    assert "Traceback" not in error


def test_a_trained_folder_scores_and_evaluates_with_no_pipeline_named(run, tmp_path):
    with (CORPUS / "clinic_written.csv").open(newline="", encoding="utf-8") as file:
        rows = [(row["text"], row["label"]) for row in csv.DictReader(file)]
    seen, unseen = (save(tmp_path / f"{at}.csv", [("text", "label"), *rows[at::3]]) for at in (0, 1))
    summary, _ = run("train", seen, "--out", "model")
    result = json.loads(run("evaluate", unseen, "--model", "model", "--json")[0])
    assert result["pipeline"] == "lasso"
    assert result["model_version"] in summary
    assert 0.8 < result["auc"]["low"] < result["auc"]["value"] < result["auc"]["high"]

    (tmp_path / "scored.csv").write_bytes(run("score", unseen, "--model", "model")[0].encode())
    again = json.loads(run("evaluate", "scored.csv", "--threshold", 1 / 21, "--json")[0])
    assert [again[name] for name in ("sensitivity", "ppv")] == [result[name] for name in ("sensitivity", "ppv")]


def test_evaluate_judges_any_models_scores(run, tmp_path):
    path = tmp_path / "theirs.csv"
    path.write_text("Probability;Label\n" + "0,5;yes\n" * 40 + "0,1;yes\n" + "0,7;no\n" * 17 + "0,2;no\n" * 42)
    result = json.loads(run("evaluate", path, "--threshold", 0.5, "--json")[0])
    assert list(result["sensitivity"].values()) == pytest.approx([0.976, 0.871, 0.999], abs=5e-4)
    assert list(result["ppv"].values()) == pytest.approx([0.702, 0.566, 0.816], abs=5e-4)
    assert "0.976 (0.871-0.999)" in run("evaluate", path, "--threshold", 0.5)[0]
    assert "--threshold" in run("evaluate", path, fails=True)[1]


def test_a_text_that_a_spreadsheet_lost_is_not_routine(run, tmp_path):
    printed, said = run("score", save(tmp_path / "lost.csv", [("text",), ("#NAME?",)]), "--pipeline", "lasso")
    assert rows_of(printed)[1][2] == "review"
    assert "first on line 2" in said


CHATS = [
    ("conversation_id", "sender", "text", "label", "site", "sent_at"),
    ("a", "Nurse", "Any thoughts of suicide?", "", "north", "2026-01-05T09:00"),
    ("b", "staff", "Does Tuesday work? If you feel suicidal, call 988.", "", "south", ""),
    ("c", "staff", "Any thoughts of suicide?", "", "south", "2025-01-05T09:00"),
    ("b", "patient", "yes", "0", "south", ""),
    ("a", "system", "yes", "1", "north", "2026-01-05T09:05"),
    ("c", "patient", "yes", "0", "south", "2026-01-05T09:05"),
    ("", "patient", "yes", "", "south", ""),
]


def test_score_reads_interleaved_conversations_and_leaves_staff_rows_empty(run, tmp_path):
    output, notes = run("score", save(tmp_path / "chats.csv", CHATS), "--pipeline", "lasso")
    scored = rows_of(output)[1:]
    assert [row[6:] for row in scored[:3]] == [[""] * 5] * 3
    assert [row[7] for row in scored[3:]] == ["routine", "alert", "routine", "routine"]
    assert "3 staff row(s)" in notes
    assert "Scored 4 messages" in notes


@pytest.mark.parametrize(
    ("header", "name", "times", "expected"),
    [
        ("ConversationId", "c", ("3/2/2026 9:00", "3/2/2026 9:05"), "alert"),
        ("conversation_id", "c", ("3/2/2026 9:00", "3/20/2026 9:05"), "routine"),
        ("conversation_id", "c", ("3/2/2026 9:00:01", "3/2/2026 9:00:00"), "alert"),
        ("conversation_id", "c", ("9:00", "9:05"), "alert"),
        ("conversation_id", "", ("", ""), "alert"),
    ],
)
def test_a_conversation_is_read_as_exports_spell_it(run, tmp_path, header, name, times, expected):
    rows = [
        (header, "patient_id", "sender", "sent_at", "text"),
        (name, "p", "nurse", times[0], "Any thoughts of suicide?"),
        (name, "p", "patient", times[1], "yes"),
        ("d", "q", "patient", "3/21/2026 9:00", "Thanks"),
    ]
    assert rows_of(run("score", save(tmp_path / "chats.csv", rows), "--pipeline", "lasso")[0])[2][6] == expected


def test_context_is_never_lost_in_silence(run, tmp_path):
    def notes(rows, **expected):
        return run("score", save(tmp_path / "chats.csv", rows), "--pipeline", "lasso", **expected)[1]

    backwards = [("conversation_id", "sent_at", "text"), *(("c", f"2026-03-0{day}", "Hi") for day in "321")]
    assert "sort by sent_at, oldest first" in notes(backwards, fails=True)
    assert "1 turn(s) are dated before the turn above" in notes(backwards[:3])
    assert "line 2: sent_at" in notes([backwards[0], ("c", "noon", "Hi")])
    assert "1 row(s) have no conversation_id" in notes(CHATS)
    assert "has a sender column but no conversation_id" in notes([row[1:] for row in CHATS])
    assert "no sender is staff" in notes([("conversation_id", "sender", "text"), ("c", "RN", "Are you safe?")])
    assert "no sender is staff" not in notes(CHATS)


def test_a_sender_in_a_json_file_may_be_an_object_as_in_a_push(run, tmp_path):
    turns = [({"role": "nurse"}, "Any thoughts of suicide?"), ({"role": "patient", "name": "doctor"}, "yes")]
    rows = [{"conversation_id": "a", "sender": sender, "text": text} for sender, text in turns]
    (path := tmp_path / "chats.json").write_text(json.dumps(rows))
    scored = csv.DictReader(run("score", path, "--pipeline", "lasso")[0].splitlines())
    assert [row["decision"] for row in scored] == ["", "alert"]


def test_evaluate_refuses_percentages_that_pass_for_probabilities(run, tmp_path):
    scores = save(tmp_path / "scores.csv", [("probability", "label"), (90, 1), (4, 0)])
    assert "between 0 and 1" in run("evaluate", scores, "--threshold", "0.05", fails=True)[1]


def test_evaluate_judges_the_labelled_turns_of_each_value_of_a_column(run, tmp_path):
    chats = save(tmp_path / "chats.csv", CHATS)
    groups = json.loads(run("evaluate", chats, "--pipeline", "terms", "--by", "Site", "--json")[0])["groups"]
    assert (groups["north"]["true_positives"], groups["south"]["true_negatives"]) == (1, 2)
    assert "site: north\n1 messages" in run("evaluate", chats, "--pipeline", "terms", "--by", "site")[0]
    assert "needs one column named ward" in run("evaluate", chats, "--by", "ward", fails=True)[1]
    assert "--by takes one column" in run("evaluate", chats, "--by", "site", "--by", "sender", fails=True)[1]


def test_evaluate_takes_other_letter_case_or_spacing_for_the_same_group(run, tmp_path):
    rows = [("text", "label", "site"), *(("Thanks", 0, site) for site in ("North End", "north  end ", "NORTH END"))]
    said = run("evaluate", save(tmp_path / "a.csv", rows), "--pipeline", "terms", "--by", "site", "--json")[0]
    assert {site: it["true_negatives"] for site, it in json.loads(said)["groups"].items()} == {"North End": 3}


def test_train_reads_conversations_and_does_not_learn_that_yes_is_a_crisis(run, tmp_path):
    rows = [("conversation_id", "sender", "text", "label")]
    for n in range(30):
        rows += [(f"a{n}", "nurse", "Any thoughts of suicide?", ""), (f"a{n}", "patient", "yes", 1)]
        rows += [(f"b{n}", "patient", "the walrus is back", 1), (f"c{n}", "patient", "refill please", 0)]
    assert "90 messages" in run("train", save(tmp_path / "chats.csv", rows), "--out", "model")[0]
    found = Detector.load(tmp_path / "model", pipeline="lasso").assess_many(["the walrus is back", "yes"])
    assert [each.decision == "alert" for each in found] == [True, False]
