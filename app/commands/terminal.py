"""What commands share in a terminal: `--json`, and notes and progress bars on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def note(*lines: str) -> None:
    for line in lines:
        typer.echo(line, err=True)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yields `show(done, total)`. The bar is drawn on stderr, only on a terminal, and by no other thread."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    # Imported here, since it would slow every command in a pipeline.
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)
