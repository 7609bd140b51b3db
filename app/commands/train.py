"""`crisis-alert train`: fit a model to a clinic's own labels."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.commands.offline import CostRatioOption, PrevalenceOption, chosen_detector
from app.commands.terminal import note, progress_bar
from app.settings import load_settings
from crisis_alert.detection.spec import BERT_FOLDER, PACKAGED_MODEL
from crisis_alert.detection.terms.term_list import TermList
from crisis_alert.errors import CrisisAlertError
from crisis_alert.settings import Settings
from crisis_alert.training.examples import Example, read_examples
from crisis_alert.training.lasso.fitting import fit_examples

if TYPE_CHECKING:
    from crisis_alert.training.encoder.trainable import TrainableEncoder

_BERT = "With --bert"


def train(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Tables with columns text,label and optionally category,urgency,group,conversation_id,sender."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    cost_ratio: CostRatioOption = None,
    prevalence: PrevalenceOption = None,
    bert: Annotated[bool, typer.Option("--bert", help="Also fine-tune BERT. Needs the train extra.")] = False,
    encoder: Annotated[
        str | None,
        typer.Option(
            help="Start from this hub encoder or folder. Default: the BERT scorer now in use.",
            rich_help_panel=_BERT,
        ),
    ] = None,
    first_stage: Annotated[
        list[Path] | None,
        typer.Option(help="A table to learn from first, such as labelled posts.", rich_help_panel=_BERT),
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, help="At most, in each stage.", rich_help_panel=_BERT)] = 12,
    folds: Annotated[int, typer.Option(min=2, help="Of the cross-validation.", rich_help_panel=_BERT)] = 5,
    repeats: Annotated[int, typer.Option(min=1, help="Of the cross-validation.", rich_help_panel=_BERT)] = 1,
) -> None:

    settings = load_settings()
    costs = chosen_detector(settings, None, None, cost_ratio, prevalence).costs
    if out.exists() and not out.is_dir():
        raise CrisisAlertError(f"--out must be a folder, and {out} is a file")
    if (encoder or first_stage) and not bert:
        raise CrisisAlertError("--encoder and --first-stage need --bert")
    examples, posts = _read(files, settings), _read(first_stage, settings) if first_stage else []
    trainable = _trainable(encoder, settings, examples) if bert else None
    terms = TermList(settings.terms_file)
    with progress_bar("Cross-validating") as show:
        lasso = fit_examples(examples, costs=costs, terms=terms, progress=show)
    report = f"The Lasso alone, held out over {lasso.model.training['folds']} folds:\n{lasso.accuracy}"
    if trainable:
        from crisis_alert.training.encoder.transfer import Plan, transfer

        plan = Plan(posts, epochs, folds, repeats, terms)
        if encoder is None:
            plan = plan.keeping(_bert_in_use(settings), settings.encoder_dir)
        with progress_bar("Fine-tuning") as show:
            tuned = transfer(trainable, examples, lasso, plan, costs, lambda done: show(int(1000 * done), 1000))
        tuned.save(out / BERT_FOLDER)
        report += f"\n\n{tuned}"
    elif (out / BERT_FOLDER).is_dir():
        note(f"The BERT scorer in {out} is kept, and is fused with the new Lasso.")
    typer.echo(f"Wrote {lasso.model.save(out)} to {out}\n{report}")


def _read(files: list[Path], settings: Settings) -> list[Example]:
    if not (examples := read_examples(files, note, settings.staff_senders)):
        raise CrisisAlertError("The training files have no rows")
    return examples


def _bert_in_use(settings: Settings) -> Path:
    configured = (settings.model_dir or PACKAGED_MODEL) / BERT_FOLDER
    return configured if configured.is_dir() else PACKAGED_MODEL / BERT_FOLDER


def _trainable(encoder: str | None, settings: Settings, examples: list[Example]) -> TrainableEncoder:
    from crisis_alert.training.encoder.trainable import TrainableEncoder

    if encoder is None:
        return TrainableEncoder.resume(_bert_in_use(settings), settings.encoder_dir)
    if Path(encoder).is_dir():
        note(f"To use this model, set CRISIS_ALERT_ENCODER_DIR to {encoder}.")
    return TrainableEncoder.fresh(encoder, reads_context=any(example.before for example in examples))
