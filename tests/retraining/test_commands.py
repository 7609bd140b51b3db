from datetime import timedelta

import pytest
from typer.testing import CliRunner

from app.cli import cli
from crisis_alert import Detector
from crisis_alert.store import schema
from tests.retraining import history
from tests.retraining.history import MISS, acts, add, month
from tests.support.program import environment

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def run(database_url, flawed_model, monkeypatch):
    monkeypatch.setattr("os.nice", lambda _: 0)
    settings = {"database_url": database_url, "pipeline": "lasso", "model_dir": flawed_model}

    def run(*arguments):
        result = CliRunner().invoke(cli, list(map(str, arguments)), env=environment(settings))
        return result.output if result.exit_code == 0 else f"Error: {result.exception}"

    return run


def test_a_person_retrains_labels_shadows_promotes_and_rolls_back(clinic, run, tmp_path):
    add(clinic, 60, *month())
    add(clinic, 30, *month())
    (disputed,) = add(clinic, 20, (MISS, None))
    said = run("retrain")
    (stored,) = clinic.rows(schema.models)
    name = stored.version.rpartition("+")[2]
    assert "The evidence is insufficient." in said
    assert f"Label these 1, then run: crisis-alert model compare {name}" in said
    assert f"/messages?message_id={clinic.rows(schema.messages)[-1].external_id}" in said
    assert "quindle" not in said
    assert run("model", "promote", name).startswith("Error: Not promoted. The evidence is insufficient.")

    history.label(clinic, {disputed: "crisis"})
    assert f"model promote {name}" in run("model", "compare", name[-8:])
    assert "is in shadow" in run("model", "shadow", name)
    clinic.push(MISS)
    clinic.alerter.shadowing.catch_up()
    assert "In shadow it has scored 1 messages" in run("model", "show", name)
    assert "no longer in shadow" in run("model", "shadow", "--stop")
    assert "Promoted" in run("model", "promote", name)
    assert f"{stored.version}\tlive" in run("model", "list")
    run("model", "export", name, "--out", tmp_path / "out")
    assert Detector.load(tmp_path / "out", pipeline="lasso").model_version == stored.version
    assert "configured model" in run("model", "rollback")
    assert "Discarded" in run("model", "discard", name)
    assert acts(clinic) == [
        *("retrained", "compared", "promotion_refused", "compared", "shadow_started", "shadow_stopped"),
        *("promoted", "exported", "rolled_back", "discarded"),
    ]


def test_an_imported_model_is_judged_only_on_messages_after_its_stated_labels(clinic, run, tmp_path):
    add(clinic, 30, *month())
    folder, day = history.write_model(tmp_path, miss=0.5), (clinic.clock() - timedelta(days=45)).date()
    assert "0 labelled crisis" in run("model", "import", folder)
    assert "Passed" in run("model", "import", folder, "--labels-until", day)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["promote", "nothing"], "No model has that version"),
        (["shadow"], "either a version or --stop"),
        (["shadow", "--stop"], "No model is in shadow"),
        (["rollback"], "nothing to roll back"),
        (["import", ".", "--labels-until", "9999-12-31"], "between 1970 and today"),
    ],
)
def test_a_mistaken_command_says_what_is_wrong(run, arguments, error):
    assert error in run("model", *arguments)
