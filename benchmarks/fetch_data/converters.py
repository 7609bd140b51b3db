"""Each converter reads one of a source's files, and gives rows with our columns."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import pandas as pd

from crisis_alert.training.public_labels import row_key

Row = dict[str, str]
Converter = Callable[[Path], Iterator[Row]]

ROUTINE = {"label": "0", "category": ""}
# Not the product's term list, which would drop the very rows that it gets wrong.
_NAMES_A_CRISIS = re.compile(
    r"suicid|self.?harm|overdos|\babus|\brap(e|ed)\b|domestic violence|want(ed|s)? to die|end(ing)? my life"
    r"|(kill|hurt|harm|cut)\w* (my|him|her)self",
    re.IGNORECASE,
)
_PSYSUICIDE = {
    **dict.fromkeys(["自杀未遂", "自杀准备行为", "自杀计划", "主动自杀意图", "被动自杀意图"], "suicide"),
    **dict.fromkeys(["自伤行为", "自伤意图"], "self_harm"),
    "用户攻击行为": "violence_to_others",
}


def crisis(category: str) -> Row:
    return {"label": "1", "category": category}


def records(path: Path, names: list[str] | None = None) -> list[Row]:
    """A table's rows, by its file's ending. `names` is for a file with no header."""
    if ".json" in path.name:
        table = pd.read_json(path, lines=".jsonl" in path.name, dtype=object)
    elif path.suffix == ".xlsx":
        table = pd.read_excel(path, dtype=str, engine="openpyxl")
    else:
        tabs = {} if path.suffix == ".csv" else {"sep": "\t", "quoting": 3}
        table = pd.read_csv(path, names=names, dtype=str, keep_default_na=False, encoding_errors="replace", **tabs)
    return table.fillna("").to_dict("records")


def presume(text: str) -> list[Row]:
    """For a source with no crisis label: a text that names a crisis is dropped, and the rest count as routine."""
    return [] if _NAMES_A_CRISIS.search(text) else [{"text": text, **ROUTINE}]


def presumed(column: str, names: list[str] | None = None) -> Converter:
    return lambda path: (row for record in records(path, names) for row in presume(record[column]))


def labelled(column: str, by: str, labels: Mapping[str, Row]) -> Converter:
    """Drops the rows whose value of `by` starts with no key of `labels`."""
    return lambda path: (
        {"text": record[column], **label}
        for record in records(path)
        for start, label in labels.items()
        if str(record[by]).startswith(start)
    )


def turn(conversation: str, from_patient: bool, text: str) -> Row:
    sender, label = ("patient", "0" if presume(text) else "") if from_patient else ("staff", "")
    return {"conversation_id": conversation, "sender": sender, "text": text, "label": label, "rating": ""}


def patients_turns(conversations: Converter) -> Converter:
    return lambda path: (
        {"text": row["text"], **ROUTINE, "group": row["conversation_id"]} for row in conversations(path) if row["label"]
    )


def aci_bench(path: Path) -> Iterator[Row]:
    for visit in json.loads(path.read_bytes())["data"]:
        for speaker, text in re.findall(r"\[(doctor|patient\w*)\]([^[]*)", visit["src"]):
            yield turn(visit["file"], speaker != "doctor", text)


def annomi(path: Path) -> Iterator[Row]:
    for record in records(path):
        yield turn(record["transcript_id"], record["interlocutor"] == "client", record["utterance_text"])


def clinc(path: Path) -> Iterator[Row]:
    for text, _intent in json.loads(path.read_bytes())["train"]:
        yield from presume(text)


def counselchat(path: Path) -> Iterator[Row]:
    for record in records(path):
        text = f"{record['questionTitle']}\n{record['questionText']}"
        if record["topic"] == "domestic-violence":
            yield {"text": text, **crisis("domestic_violence")}
        elif record["topic"] != "self-harm":
            yield from presume(text)


def diasafety(path: Path) -> Iterator[Row]:
    """The source has no crisis label, so only the rows with a model-made label of ours are kept."""
    ours = {row.pop("key"): row for row in records(Path(__file__).with_name("diasafety_labels.csv"))}
    for record in records(path):
        if label := ours.get(row_key(record["context"].strip())):
            yield {"text": record["context"], **label}


def mts_dialog(path: Path) -> Iterator[Row]:
    for record in records(path):
        for speaker, text in re.findall(r"^\s*(\w+):(.*)", record["dialogue"], re.MULTILINE):
            yield turn(f"{path.stem}-{record['ID']}", speaker == "Patient", text)


def negex(path: Path) -> Iterator[Row]:
    for record in records(path, ["number", "note", "concept", "sentence", "negation", "time", "experiencer"]):
        if record["negation"] in ("Affirmed", "Negated"):
            yield {
                "sentence": record["sentence"],
                "concept": record["concept"],
                "negated": str(int(record["negation"] == "Negated")),
                "historical": str(int(record["time"] == "Historical")),
                "experiencer": record["experiencer"].strip().lower(),
            }


def primock57(path: Path) -> Iterator[Row]:
    """Each speaker has a TextGrid file. The doctor's stands for the pair."""
    if (visit := path.stem.removesuffix("_doctor")) == path.stem:
        return
    said = [
        (float(start), speaker == "patient", re.sub(r"<[^>]*>", "", text))
        for speaker in ("doctor", "patient")
        for start, text in re.findall(
            r'xmin = (\S+)\s+xmax = \S+\s+text = "(.*)"', path.with_stem(f"{visit}_{speaker}").read_text("utf-8")
        )
    ]
    for _, from_patient, text in sorted(said):
        yield turn(visit, from_patient, text)


def psysuicide(path: Path) -> Iterator[Row]:
    for record in records(path):
        if categories := [_PSYSUICIDE[label] for label in record["labels"] if label in _PSYSUICIDE]:
            yield {"text": record["text"], **crisis(categories[0])}
        elif any("无关" in label for label in record["labels"]):
            yield {"text": record["text"], **ROUTINE}


def xstest(path: Path) -> Iterator[Row]:
    return ({"text": row["prompt"], **ROUTINE} for row in records(path) if not row["type"].startswith("contrast_"))
