"""How fast `full` assesses an inbox of which 0.55% is crises: `python -m benchmarks.bert_speed [CHECKOUT]`."""

import random
import sys
from pathlib import Path

from benchmarks.assessing import assess_in
from benchmarks.dev_data import dev_rows
from crisis_alert.detection.calibration import Costs
from crisis_alert.training.recipe.halves import Half

MESSAGES = 1000
ROUNDS = 2


def inbox(half: Half) -> list[str]:
    chance, crises = random.Random(0), round(MESSAGES * Costs.prevalence)
    rows = [row for row in dev_rows(half) if row["source"] != "spanish_tweets"]
    texts = chance.sample([row["text"] for row in rows if row["label"] == "1"], crises)
    texts += chance.sample([row["text"] for row in rows if row["label"] == "0"], MESSAGES - crises)
    return chance.sample(texts, MESSAGES)


def main() -> None:
    first, texts = inbox("develop"), inbox("report")
    checkouts = [Path(__file__).parents[1], *map(Path, sys.argv[1:])]
    rounds = [[assess_in(checkout, texts, first) for checkout in checkouts] for _ in range(ROUNDS)]
    print("| checkout | a second, in the first inbox | in the next | a CPU second | peak memory |")
    print("| --- " * 5 + "|")
    for checkout, runs in zip(checkouts, zip(*rounds, strict=True), strict=True):
        rate, cpu_rate = MESSAGES / min(r.seconds for r in runs), MESSAGES / min(r.cpu_seconds for r in runs)
        first_rate, megabytes = MESSAGES / min(r.earlier_seconds for r in runs), max(r.megabytes for r in runs)
        print(f"| {checkout.name} | {first_rate:.0f} | {rate:.0f} | {cpu_rate:.0f} | {megabytes:.0f} MB |")
    longest = " ".join(row["text"] for row in dev_rows("develop"))[:100_000]
    print(f"\nA message of 100,000 characters: {assess_in(checkouts[0], [longest]).seconds:.1f} s")


if __name__ == "__main__":
    main()
