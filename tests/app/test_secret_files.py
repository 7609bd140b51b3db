"""Secrets as Docker and Kubernetes mount them."""

import pytest

from app.settings import load_settings
from crisis_alert.errors import CrisisAlertError


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("CRISIS_ALERT_SECRETS_DIR=mounted")
    (tmp_path / "mounted").mkdir()
    return tmp_path / "mounted"


def test_files_fill_in_sections_below_variables_and_above_the_toml_file(folder, monkeypatch):
    (folder / "..2027").mkdir()
    (folder / "..data").symlink_to("..2027")
    files = {
        "CRISIS_ALERT_DATABASE_URL": "sqlite:///file.db\n",
        "crisis_alert_oidc__client_secret": "12345\n",
        "CRISIS_ALERT_PAGERDUTY__ROUTING_KEY": "file",
        "another_programs": "",
    }
    for name, value in files.items():
        (folder / "..data" / name).write_text(value)
        (folder / name).symlink_to(f"..data/{name}")
    (folder.parent / "crisis-alert.toml").write_text('[oidc]\nclient_id = "c"\nclient_secret = "toml"')
    monkeypatch.setenv("CRISIS_ALERT_OIDC__ISSUER", "https://id.example")
    monkeypatch.setenv("CRISIS_ALERT_PAGERDUTY__ROUTING_KEY", "variable")
    settings = load_settings()
    read = (settings.database_url, settings.oidc.client_secret, settings.pagerduty.routing_key)
    assert [secret.get_secret_value() for secret in read] == ["sqlite:///file.db", "12345", "variable"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("database_url", b"hunter2", "as its variable: CRISIS_ALERT_DATABASE_URL"),
        ("crisis_alert_slack_bot_token", b"hunter2", "Did you mean CRISIS_ALERT_SLACK__BOT_TOKEN"),
        ("CRISIS_ALERT_WATCHDOG__HEARTBEAT", b"hunter2", "WATCHDOG__HEARTBEAT"),
        ("CRISIS_ALERT_DATABASE_URL", b"\n", "is empty"),
        ("CRISIS_ALERT_DATABASE_URL", b"hunter2\xff", "cannot be read"),
    ],
)
def test_a_file_that_would_be_passed_over_stops_the_program(folder, name, content, cause):
    (folder / name).write_bytes(content)
    with pytest.raises(CrisisAlertError, match=cause) as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)


def test_so_does_a_link_that_leads_outside_or_a_missing_folder(folder):
    (link := folder / "CRISIS_ALERT_DATABASE_URL").symlink_to("../.env")
    with pytest.raises(CrisisAlertError, match="outside its folder"):
        load_settings()
    link.unlink()
    folder.rmdir()
    with pytest.raises(CrisisAlertError, match="SECRETS_DIR cannot be read"):
        load_settings()


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"routing": [{"channel": "C1"}]}, "ESCALATION__CHANNEL and ROUTING need the SLACK__ settings"),
        (
            {"extra_staff_senders": "care_manager,Patient"},
            "CRISIS_ALERT_STAFF_SENDERS: neither this nor EXTRA_STAFF_SENDERS may hold 'patient', "
            "since staff are never assessed",
        ),
        ({"chart_url": "https://emr.example"}, "CHART_URL must hold {patient_id}"),
        ({"watchdog": {"silent_minutes": 0}}, "CRISIS_ALERT_WATCHDOG__SILENT_MINUTES: Input should be greater than 0"),
    ],
)
def test_an_error_names_the_settings_at_fault_and_no_other(given, error):
    with pytest.raises(CrisisAlertError) as raised:
        load_settings(**given)
    assert str(raised.value) == f"Bad settings. {error}"
