"""The steps of `make model`."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import torch
import typer

from crisis_alert.detection.encoder.scorer import BertScorer
from crisis_alert.errors import CrisisAlertError
from crisis_alert.training.lasso.shipped import default_examples, fit_default
from crisis_alert.training.recipe.doubts import write_doubts
from crisis_alert.training.recipe.packaging import package_readers
from crisis_alert.training.recipe.readers import READERS, Size
from crisis_alert.training.recipe.sources import Sources
from crisis_alert.training.recipe.training import exported

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def reader(size: Size, data: Path, work: Path, stages: int | None = None) -> None:
    """Train a reader, or carry on from its checkpoint. It takes one core, so two can train at once."""
    torch.set_num_threads(1)
    exported(READERS[size], Sources(data), work / size, stages).write(work / size / "reader")


@app.command()
def lasso(data: Path, out: Path) -> None:
    """Refit the Lasso."""
    model = fit_default(default_examples(data)).model
    typer.echo(f"{model.save(out)} {model.training}")


@app.command()
def package(data: Path, work: Path, out: Path, sizes: list[Size]) -> None:
    """Put the readers beside the Lasso, and calibrate their fusion."""
    typer.echo(package_readers({size: work / size / "reader" for size in sizes}, data, out))


@app.command()
def doubts(bert: Path, data: Path, names: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Print the public training rows on which a BERT scorer is unsure, or disagrees with the label."""
    write_doubts(BertScorer.load(bert), Sources(data), names or [], sys.stdout)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("crisis_alert").setLevel(logging.INFO)
    try:
        app()
    except CrisisAlertError as error:
        sys.exit(str(error))
