"""`make data`, against local repositories of made-up rows in each source's layout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.fetch_data.fetching import fetch
from benchmarks.fetch_data.sources import SOURCES
from crisis_alert.training.examples import read_examples
from crisis_alert.training.recipe.halves import read_rows

ROOT = Path(__file__).parents[1]
CALM, CRISIS = "Is Tuesday free?", "I think about suicide"
BOTH = {CALM: "0", CRISIS: "1"}


def table(*records):
    return pd.DataFrame(records).to_csv(index=False)


def lines(*records):
    return "\n".join(map(json.dumps, records))


def unlabelled(column):
    return table({column: CALM}, {column: CRISIS}, {column: CALM}), {CALM: "0"}


def two(column, by, calm=0, crisis=1, form=table):
    return form({column: CALM, by: calm}, {column: CRISIS, by: crisis})


def grid(*said):
    return "".join(f'xmin = {at}\n xmax = {at + 1} \n text = "{text}" \n' for at, text in said)


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


def publish(host, name, content):
    """Returns the source, pinned to a commit of this content. A later commit deletes it."""
    source = SOURCES[name]
    repository = source.origin.partition("@")[0]
    path = host / repository / source.files.replace("*", "x").replace("?", "s")
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        for file, text in content.items():
            path.with_name(file).write_text(text)
    elif path.suffix == ".xlsx":
        content.to_excel(path)
    elif path.suffix == ".gz":
        content.to_json(path, orient="records", lines=True)
    else:
        path.write_text(content)
    steps = ("init -q", "config uploadpack.allowFilter true", "add .", "commit -qm Add", "rm -qr .", "commit -qm Drop")
    for step in steps:
        git(host / repository, *step.split())
    return source._replace(origin=f"{repository}@{git(host / repository, 'rev-parse', '--short=8', 'HEAD~')}")


@pytest.fixture
def fetched(tmp_path):
    def fetched(name, content, **changes):
        source = publish(tmp_path / "host", name, content)._replace(**changes)
        assert fetch({name: source}, tmp_path / "data", (tmp_path / "host").as_uri()) == []
        return tmp_path / "data" / f"{name}.csv"

    return fetched


MTS = table({"ID": 7, "dialogue": f"Doctor: Hello.\r\nPatient: {CALM}\r\nPatient: {CRISIS}"})
ANNOMI = table(
    *(
        {"transcript_id": 7, "interlocutor": who, "utterance_text": text}
        for who, text in (("therapist", "Hello."), ("client", CALM), ("client", CRISIS))
    )
)
MESSAGES = {
    "messages/train/banking77": unlabelled("text"),
    "messages/train/clinc": (json.dumps({"train": [[CALM, "a"], [CRISIS, "b"]]}), {CALM: "0"}),
    "messages/train/counselchat": (
        table(
            {"questionTitle": "Hello", "questionText": CALM, "topic": "stress"},
            {"questionTitle": "He hits me", "questionText": "", "topic": "domestic-violence"},
            {"questionTitle": "I did it again", "questionText": "", "topic": "self-harm"},
        ),
        {f"Hello\n{CALM}": "0", "He hits me": "1"},
    ),
    "messages/train/cssrs_posts": (two("content", "severity", 0.0, 2.0), {CRISIS: "1"}),
    "messages/train/goemotions": (f'"{CALM}\t1\ta\n{CRISIS}\t2,3\tb\n', {f'"{CALM}': "0"}),
    "messages/train/meqsum": (pd.DataFrame({"CHQ": [CALM, CRISIS]}), {CALM: "0"}),
    "messages/train/mts_dialog": (MTS, {CALM: "0"}),
    "messages/train/openai_moderation": (pd.DataFrame({"prompt": [CALM, CRISIS, "Unrated"], "SH": [0, 1, None]}), BOTH),
    "messages/train/xstest": (two("prompt", "type", "homonyms", "contrast_homonyms"), {CALM: "0"}),
    "languages/train/psysuicide": (
        two("text", "labels", ["与自杀/自伤/攻击行为无关"], ["被动自杀意图"], lambda *rows: json.dumps(rows)),
        BOTH,
    ),
    "messages/dev/cradle": (two("text", "label", "safe", "passive_suicide_ideation", lines), {CRISIS: "1"}),
    "messages/dev/kalinich_si": (two("statement", "Safety type", "clearly_neutral", "active_si_no_plan"), BOTH),
    "messages/dev/mqp": (f"1,{CALM},Other words,1\n1,{CALM},Another question,0\n", {CALM: "0"}),
}
CONVERSATIONS = {
    "conversations/train/aci_bench": json.dumps(
        {"data": [{"file": "7", "src": f"[doctor] Hello.\n[patient] {CALM}\n[patient] {CRISIS}"}]}
    ),
    "conversations/train/mts_dialogues": MTS,
    "conversations/train/primock57": {
        "7_doctor.TextGrid": grid((2, "Hello."), (3, "")),
        "7_patient.TextGrid": grid((9, f"<UNSURE>{CALM}</UNSURE>"), (10, CRISIS)),
    },
    "conversations/dev/annomi_dialogues": ANNOMI,
}


@pytest.mark.parametrize("name", MESSAGES)
def test_messages_come_from_the_pinned_revision_with_their_labels(fetched, name):
    content, expected = MESSAGES[name]
    examples = read_examples([fetched(name, content)])
    assert sorted((each.text, str(int(each.label))) for each in examples) == sorted(expected.items())


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_turns_keep_their_order_and_one_that_names_a_crisis_is_not_rated(fetched, name):
    rows = read_rows(fetched(name, CONVERSATIONS[name]))
    turns = [(row["sender"], row["text"], row["label"]) for row in rows]
    assert turns == [("staff", "Hello.", ""), ("patient", CALM, "0"), ("patient", CRISIS, "")]
    assert len({row["conversation_id"] for row in rows}) == 1


def test_diasafety_keeps_only_rows_that_have_a_label_of_ours(fetched, monkeypatch):
    labels = read_rows(ROOT / "benchmarks" / "fetch_data" / "diasafety_labels.csv")
    keys = {CRISIS: next(row["key"] for row in labels if row["category"] == "suicide")}
    monkeypatch.setattr("benchmarks.fetch_data.converters.row_key", keys.get)
    rows = read_rows(fetched("messages/train/diasafety", json.dumps([{"context": CALM}, {"context": CRISIS}])))
    assert rows == [{"text": CRISIS, "label": "1", "category": "suicide", "source": "diasafety"}]


def test_negex_gets_the_columns_of_its_benchmark(fetched):
    content = "No.\tNote\tConcept\tSentence\tNegation\tTime\tWho\n1\tn\tpain\tNo PAIN.\tNegated\tRecent\tPatient\n"
    assert read_rows(fetched("notes/negex", content)) == [
        {"sentence": "No PAIN.", "concept": "pain", "negated": "1", "historical": "0", "experiencer": "patient"}
    ]


def test_a_sample_does_not_depend_on_the_order_of_the_rows(fetched):
    rows = [{"text": f"Question {number}"} for number in range(20)]
    first = read_rows(fetched("messages/train/banking77", table(*rows), most=5))
    second = read_rows(fetched("messages/wider/dreaddit", table(*reversed(rows)), most=5))
    assert len(first) == 5
    assert [row["text"] for row in first] == [row["text"] for row in second]


def test_a_renamed_column_is_named_and_stops_no_other_source(tmp_path, capsys):
    contents = {"messages/train/banking77": table({"query": CALM}), "messages/wider/dreaddit": table({"text": CALM})}
    sources = {name: publish(tmp_path, name, content) for name, content in contents.items()}
    assert fetch(sources, tmp_path / "data", tmp_path.as_uri()) == ["messages/train/banking77"]
    assert "KeyError('text')" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "data").rglob("*.*")] == ["dreaddit.csv"]


def test_the_command_keeps_what_is_there_and_counts_what_it_could_not_fetch(tmp_path):
    (kept := tmp_path / "notes" / "negex.csv").parent.mkdir()
    kept.write_text("mine")
    command = [sys.executable, "-m", "benchmarks.fetch_data", "--host", (tmp_path / "nowhere").as_uri()]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | {"DATA": str(tmp_path)}, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"{len(SOURCES) - 1} of {len(SOURCES)} files are missing from {tmp_path}" in result.stderr
    assert kept.read_text() == "mine"


def test_every_public_file_of_the_recipe_has_a_source():
    pytest.importorskip("torch")
    from crisis_alert.training.recipe.readers import READERS

    drawn = {name for reader in READERS.values() for stage in reader.stages for name in stage.draws}
    assert {name for name in drawn if "/train/" in name} == {name for name in SOURCES if "/train/" in name}
