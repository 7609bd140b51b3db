from dataclasses import replace

import pytest
from sqlalchemy import update

from alerter.scoring import Scoring
from alerter.service import Alerter
from app.doctor import Doctor
from crisis_alert.detection.lasso.model import BIAS, LassoModel
from crisis_alert.errors import ConflictError, NotFoundError
from crisis_alert.monitoring import health
from crisis_alert.retraining import registry
from crisis_alert.retraining.loading import loader
from crisis_alert.settings import Settings
from crisis_alert.store import schema
from tests.retraining import history
from tests.retraining.history import ANA, FALSE_ALARM, MISS, acts, add, month, promote, retrainer
from tests.support.clinic import CRISIS, ROUTINE
from tests.support.servers import eventually

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def version_in_use(alerter):
    return alerter.scoring.in_use.model_version


def roll_back(clinic):
    with clinic.db.begin() as tx:
        return registry.roll_back(tx, ANA)


def alarms(clinic):
    clinic.alerter.watch()
    with clinic.db.read() as tx:
        return {alarm.name: alarm.detail for alarm in health.active_alarms(tx)}


def set_archive(clinic, content):
    with clinic.db.begin() as tx:
        tx.execute(update(schema.models).values(archive=content))


@sqlite_only
def test_a_model_that_costs_more_is_refused(clinic, tmp_path):
    add(clinic, 30, *month(), *[(MISS, "not_crisis")] * 20)
    refusal = promote(clinic, history.import_model(clinic, tmp_path, miss=0.5))
    assert not refusal.promoted
    assert "costs more" in refusal.message
    assert acts(clinic) == ["imported", "compared", "promotion_refused"]


@sqlite_only
def test_a_cheaper_model_that_loses_sensitivity_is_refused(clinic, tmp_path):
    add(clinic, 30, *month(), (FALSE_ALARM, "crisis"))
    model = history.import_model(clinic, tmp_path, false_alarm=0.001)
    found = model.report.verdict.comparison
    assert found.candidate.cost < found.current.cost
    assert "by more than the margin of 0.02" in promote(clinic, model).message


@sqlite_only
def test_a_model_that_fails_the_behavioural_suite_is_refused(clinic, flawed_model, tmp_path):
    lasso = LassoModel.load(flawed_model)
    replace(lasso, heads=lasso.heads | {"crisis": {BIAS: 9.0}}).save(tmp_path)
    model = retrainer(clinic).import_folder(tmp_path, clinic.clock())
    assert "fails the behavioural suite (routine/plain" in promote(clinic, model).message


@sqlite_only
def test_a_verdict_holds_only_for_the_settings_model_and_week_that_it_was_reached_in(clinic, better, tmp_path):
    assert "cost ratio" in promote(clinic, better, clinic.settings.model_copy(update={"cost_ratio": 5})).message
    clinic.restart(loader(clinic.settings, history.write_model(tmp_path / "upgrade", miss=0.03)))
    assert "not the one in use" in promote(clinic, better).message
    clinic.restart(loader(clinic.settings))
    rival = history.import_model(clinic, tmp_path / "rival", miss=0.5)
    assert promote(clinic, rival).promoted
    assert "not the one in use" in promote(clinic, better).message
    retrainer(clinic).compare(better.version)
    clinic.clock.advance(days=8)
    assert "over 7 days old" in promote(clinic, better).message


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_promotion_and_rollback_reach_every_running_replica(clinic, better):
    replicas = [Alerter(clinic.db, clinic.settings) for _ in range(2)]
    for replica in replicas:
        replica.start()
    try:
        configured = version_in_use(replicas[0])
        assert promote(clinic, better).promoted
        eventually(lambda: {version_in_use(replica) for replica in replicas} == {better.version}, 60)
        assert "configured model" in roll_back(clinic)
        eventually(lambda: {version_in_use(replica) for replica in replicas} == {configured}, 60)
    finally:
        for replica in replicas:
            replica.stop()
    assert "no verdict" in promote(clinic, better).message


def test_rollbacks_retrace_the_promotions_and_a_restart_keeps_the_live_model(clinic, better, tmp_path):
    promote(clinic, better)
    clinic.clock.advance(hours=1)
    newer = history.import_model(clinic, tmp_path / "newer", false_alarm=0.001, miss=0.6)
    assert promote(clinic, newer).promoted
    clinic.restart(loader(clinic.settings))
    assert version_in_use(clinic.alerter) == newer.version
    assert newer.version in dict(Doctor(clinic.settings).examine())["model"].text
    assert roll_back(clinic).endswith(f"to {better.version}.")
    clinic.alerter.live_model.follow()
    assert version_in_use(clinic.alerter) == better.version
    roll_back(clinic)
    with pytest.raises(ConflictError, match="nothing to roll back"):
        roll_back(clinic)
    assert acts(clinic).count("rolled_back") == 2


@sqlite_only
def test_a_promoted_model_that_fails_to_load_leaves_alerting_working_under_the_alarm(clinic, better):
    (stored,) = clinic.rows(schema.models)
    promote(clinic, better)
    set_archive(clinic, stored.archive[:1000])
    clinic.restart(loader(clinic.settings))
    clinic.push(CRISIS)
    assert len(clinic.rows(schema.cards)) == 1
    assert f"in place of {better.version}, which does not load" in alarms(clinic)["model_degraded"]

    set_archive(clinic, stored.archive)
    clinic.alerter.repair_model()
    assert version_in_use(clinic.alerter) == better.version
    assert "model_degraded" not in alarms(clinic)


def test_a_rollback_replaces_the_lasso_even_while_no_encoder_can_be_had(flawed_model, tmp_path):
    settings = Settings(model_dir=flawed_model)  # It has no BERT part, so `full` fails.
    scoring = Scoring.of(settings)
    scoring.repair()
    scoring.switch(loader(settings, history.write_model(tmp_path, miss=0.5)))
    assert scoring.assess([MISS])[0][0].decision == "alert"
    assert "lasso in place of full" in scoring.fault


def test_a_model_in_shadow_scores_live_messages_after_them_and_alerts_nobody(clinic, better):
    clinic.push(ROUTINE)
    with clinic.db.begin() as tx:
        registry.start_shadow(tx, better.version, ANA)
    for text in (MISS, FALSE_ALARM, CRISIS):
        clinic.push(text)
    clinic.post(clinic.message(ROUTINE))
    assert not clinic.alerter.shadowing.step()
    clinic.settle()
    clinic.alerter.shadowing.catch_up()
    clinic.settle()
    with clinic.db.read() as tx:
        (view,) = registry.list_models(tx, clinic.settings)
    tally = view.in_shadow
    assert (view.state, view.obstacle, tally.messages) == ("shadow", None, 4)
    assert [side.unlabelled for side in (tally.both, tally.only_shadow, tally.only_live)] == [1, 1, 1]
    alerts = clinic.rows(schema.alerts)
    assert len(alerts) == 2

    history.label(clinic, {alerts[0].message_id: "crisis"})
    assert "in shadow it has since missed a crisis" in promote(clinic, better).message


@sqlite_only
def test_an_edit_that_the_shadow_never_read_is_not_its_miss(clinic, better):
    with clinic.db.begin() as tx:
        registry.start_shadow(tx, better.version, ANA)
    sent = clinic.push(ROUTINE, "p")
    clinic.alerter.shadowing.catch_up()
    clinic.push(CRISIS, "p", id=sent)
    history.label(clinic, {clinic.rows(schema.alerts)[0].message_id: "crisis"})
    assert promote(clinic, better).promoted


def test_a_shadow_that_fails_to_load_is_reported_once(clinic, better):
    set_archive(clinic, b"")
    with clinic.db.begin() as tx:
        registry.start_shadow(tx, better.version, ANA)
    clinic.push(CRISIS)
    assert [clinic.alerter.shadowing.step() for _ in range(2)] == [False, False]
    assert acts(clinic)[-2:] == ["shadow_started", "shadow_failed"]


@sqlite_only
def test_old_candidates_are_dropped_and_a_live_model_never_is(clinic, better):
    promote(clinic, better)
    for number in range(registry.KEPT_CANDIDATES + 1):
        clinic.clock.advance(days=1)
        with clinic.db.begin() as tx:
            registry.add(tx, f"same+own-{number}", b"", better.report, ANA)
    with clinic.db.begin() as tx:
        assert registry.find(tx, "own-1").version == "same+own-1"
        with pytest.raises(NotFoundError):
            registry.find(tx, "own-0")
        with pytest.raises(ConflictError, match="whole version"):
            registry.find(tx, "same")
        with pytest.raises(ConflictError, match="live"):
            registry.discard(tx, better.version, ANA)
