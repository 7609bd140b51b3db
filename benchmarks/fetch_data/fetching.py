"""Fetches sources with git, and writes each as the CSV file that our code reads."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.fetch_data.sources import Source
from crisis_alert.training.public_labels import row_key


def fetch(sources: Mapping[str, Source], data: Path, host: str) -> list[str]:
    """Returns the names that failed. A file that is already there is left alone, so a second run resumes."""
    failed = []
    for name, source in sources.items():
        if (path := data / f"{name}.csv").exists():
            continue
        try:
            with TemporaryDirectory() as clone:
                table = _table(path.stem, source, _checked_out(source, host, Path(clone)))
        except (subprocess.CalledProcessError, KeyError, ValueError, OSError) as error:
            cause = getattr(error, "stderr", None) or repr(error)
            print(f"{name} failed, from {source.files} in {source.origin}: {cause.strip()}", file=sys.stderr)
            failed.append(name)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(unfinished := path.with_suffix(".part"), index=False)
        unfinished.replace(path)
        print(f"{path}: {len(table)} rows")
    return failed


def _checked_out(source: Source, host: str, clone: Path) -> list[Path]:
    """Only the files that are needed are downloaded."""
    repository, revision = source.origin.split("@")
    for arguments in (
        ["clone", "--filter=blob:none", "--no-checkout", "--config=core.autocrlf=false", f"{host}/{repository}", "."],
        ["checkout", revision, "--", source.files],
    ):
        # Without this, git asks for a password when a repository has gone.
        variables = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
        subprocess.run(["git", *arguments], cwd=clone, env=variables, check=True, capture_output=True, text=True)
    return sorted(clone.glob(source.files))


def _table(name: str, source: Source, files: list[Path]) -> pd.DataFrame:
    table = pd.DataFrame([row for file in files for row in source.convert(file)])
    if table.empty:
        raise ValueError("no rows")
    if "text" not in table:
        return table
    table = table.assign(text=table["text"].str.strip(), source=name).query("text != ''")
    if "conversation_id" in table:
        return table.assign(conversation_id=f"{name}/" + table["conversation_id"])
    # In the order of their hashes, so that every machine takes the same sample.
    return table.drop_duplicates("text").sort_values("text", key=lambda texts: texts.map(row_key))[: source.most]
