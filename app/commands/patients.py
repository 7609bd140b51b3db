from pathlib import Path
from typing import Annotated

import typer

from app.commands.terminal import note
from app.wiring import COMMAND_LINE, open_database
from crisis_alert.files.cells import parse_id
from crisis_alert.files.tables import read_table
from crisis_alert.triage import patients, retention
from crisis_alert.triage.incoming import clean

app = typer.Typer()


@app.command()
def load(file: Annotated[Path, typer.Argument(help="A table with the columns patient_id and risk_tier.")]) -> None:
    """Set risk tiers: high, moderate, low, or blank for none. Patients who are not in the file keep theirs."""
    table = read_table(file, ["patient_id", "risk_tier"])
    places = [f"{file}: line {line}" for line, _ in table.rows]
    tiers = patients.parse_tiers(
        zip(places, table.parse("patient_id", parse_id), table.parse("risk_tier", str), strict=True)
    )
    note(*table.notes)
    if blank := sum(tier is None for tier in tiers.values()):
        note(f"{blank:,} patient(s) have a blank tier, which removes any that they had.")
    with open_database() as db, db.begin() as tx:
        patients.load_tiers(tx, tiers, COMMAND_LINE)
    typer.echo(f"Loaded the risk tiers of {len(tiers):,} patient(s).")


@app.command()
def erase(
    patient_id: Annotated[str, typer.Argument(help="The id that the EMR gives the patient.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Erase one patient's text, contact details, attributes and risk tier. This cannot be undone."""
    if not yes:
        typer.confirm("Erase all of this patient's text for good?", abort=True)
    with open_database() as db, db.begin() as tx:
        erased = retention.erase_patient(tx, clean(patient_id).strip(), COMMAND_LINE)
    typer.echo(f"Erased {erased:,} message(s).")
