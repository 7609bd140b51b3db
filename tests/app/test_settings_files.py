"""`.env` and `crisis-alert.toml`, as editors and shells save them."""

import pytest

from app.settings import load_settings
from crisis_alert.errors import CrisisAlertError

ENV, TOML = ".env", "crisis-alert.toml"


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, text, encoding: (tmp_path / name).write_text(text, encoding)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (TOML, "retention_days = 30"),
        (ENV, "CRISIS_ALERT_RETENTION_DAYS=30\nPOSTGRES_PASSWORD=x\nanother program's line"),
        (ENV, "CRISIS_ALERT_RETENTION_DAYS=30\nRETENTION_DAYS=7\nMODEL_DIR=theirs\nCRISIS_ALERT_MODEL_DIR="),
    ],
)
def test_a_byte_order_mark_and_another_programs_lines_do_no_harm(save, name, text):
    save(name, text, "utf-8-sig")
    assert (load_settings().retention_days, load_settings().model_dir) == (30, None)


@pytest.mark.parametrize(
    ("name", "text", "encoding", "cause"),
    [
        (ENV, "CRISIS_ALERT_RETENTION_DAYS=30", "utf-16", ".env cannot be read. Save it as UTF-8"),
        (TOML, "# Clínica", "cp1252", "toml cannot be read. Save it as UTF-8"),
        (TOML, "retention_days: 30", "utf-8", "toml cannot be read: .* line 1"),
        (ENV, "RETENTION_DAYS=30", "utf-8", "Name it CRISIS_ALERT_RETENTION_DAYS"),
        (ENV, "CRISIS_ALERT_RETENTION_DAYS: 30", "utf-8", "at CRISIS_ALERT_RETENTION_DAYS. Write NAME=value"),
        (ENV, 'CRISIS_ALERT_FHIR__TOKEN="secret', "utf-8", "at CRISIS_ALERT_FHIR__TOKEN. Write NAME=value"),
    ],
)
def test_a_setting_that_would_be_lost_stops_the_program(save, name, text, encoding, cause):
    save(name, text, encoding)
    with pytest.raises(CrisisAlertError, match=cause):
        load_settings()


@pytest.mark.parametrize("name", [ENV, TOML])
def test_a_link_that_leads_nowhere_is_not_taken_for_no_file(save, tmp_path, name):
    (tmp_path / name).symlink_to("unmounted/settings")
    with pytest.raises(CrisisAlertError, match=f"{name} links to unmounted/settings"):
        load_settings()
