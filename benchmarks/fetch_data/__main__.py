"""`make data`: fetches the public data that the benchmarks and `make model` read."""

import argparse
import shutil
import sys

from benchmarks.dev_data import DATA
from benchmarks.fetch_data.fetching import fetch
from benchmarks.fetch_data.sources import SOURCES
from crisis_alert.training.lasso.shipped import CORPUS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--host", default="https://github.com", help="the address of a mirror of the repositories")
failed = fetch(SOURCES, DATA, parser.parse_args().host)

# This one is ours, and the benchmarks read it from beside the others.
if not (written := DATA / "messages" / "train" / "clinic_written.csv").exists():
    written.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(CORPUS / written.name, written)
if failed:
    sys.exit(f"{len(failed)} of {len(SOURCES)} files are missing from {DATA}. Run this again to retry them.")
print(f"The data is in {DATA}.")
