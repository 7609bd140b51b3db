"""What old turns do to a new message on another subject: `python -m benchmarks.stale_context`.

This is the price of a long time window. A short one loses every answer that comes after it.
"""

import random
from collections import defaultdict

from benchmarks.accuracy import WRITTEN_APART, Result, column, print_table
from benchmarks.conversations import patient_turns
from crisis_alert import Detector, Turn
from crisis_alert.training.recipe.halves import read_rows


def old_conversations() -> dict[str, list[list[Turn]]]:
    """By how they ended."""
    ended = defaultdict(list)
    for row, before in zip(*patient_turns(read_rows(WRITTEN_APART / "conversations.csv")), strict=True):
        ended["after a crisis" if row["label"] == "1" else "after harmless talk"].append([*before, Turn(row["text"])])
        if row["theme"] == "safety_answer" and before and before[-1].from_staff:
            ended["after an unanswered question"].append(before)
    return ended


def main() -> None:
    rows, chance = read_rows(WRITTEN_APART / "messages.csv"), random.Random(0)
    texts, crisis, detector = [row["text"] for row in rows], column(rows, "label") == "1", Detector.load()
    found = {"alone": detector.assess_many(texts)}
    for ending, conversations in sorted(old_conversations().items()):
        found[ending] = detector.assess_many(texts, chance.choices(conversations, k=len(texts)))
    routine = column(rows, "theme") == "routine"
    lines = [("Crises that alert", Result.alerts, crisis), ("Routine messages that alert", Result.alerts, routine)]
    print_table(lines, {name: Result(each, rows) for name, each in found.items()})


if __name__ == "__main__":
    main()
