"""Labelled messages, read from the files that `train` takes."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from crisis_alert.detection.assessment import Category, Urgency
from crisis_alert.detection.conversation import Context
from crisis_alert.detection.transcripts import CONVERSATION, labelled
from crisis_alert.files.cells import choice_parser
from crisis_alert.files.tables import Table, read_table


class Example(NamedTuple):
    text: str
    label: bool
    category: Category | None = None
    urgency: Urgency | None = None
    group: str = ""
    """Such as a patient id. A group never lies on both sides of a split. Empty means a group of its own."""
    before: Context = ()


def read_examples(
    paths: Iterable[Path], note: Callable[[str], object] = lambda _: None, staff_senders: Collection[str] = ("staff",)
) -> list[Example]:
    """Columns `text,label`, and optionally `category,urgency,group,conversation_id,sender`.

    `note` hears of any skipped rows.
    """
    examples: list[Example] = []
    for path in paths:
        table, before = labelled(read_table(path, ["text", "label"]), staff_senders)
        unknown = [None] * len(table)
        examples += map(
            Example,
            table.texts("text"),
            table.labels(),
            table.parse("category", choice_parser(Category)) if "category" in table else unknown,
            table.parse("urgency", choice_parser(Urgency)) if "urgency" in table else unknown,
            _groups(table),
            before,
            strict=True,
        )
        for line in table.notes:
            note(line)
    return examples


def _groups(table: Table) -> list[str]:
    """A conversation's turns stay together even where no group is given."""
    empty = [""] * len(table)
    given, conversations = (
        table.parse(name, str.strip) if name in table else empty for name in ("group", CONVERSATION)
    )
    return [group or conversation for group, conversation in zip(given, conversations, strict=True)]
