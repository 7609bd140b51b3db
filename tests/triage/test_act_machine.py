"""Several people with stale cards, edits, restores and a moving clock, in any order."""

import copy
from datetime import timedelta

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from crisis_alert.integrations.slack.cards import case_status
from crisis_alert.integrations.slack.client import Slack
from crisis_alert.integrations.slack.interactions import Interactions
from crisis_alert.triage import messages
from crisis_alert.triage.incoming import Message
from crisis_alert.triage.views import ALERT_VIEWS, AlertView
from tests.support.clinic import CRISIS, IMMINENT, ROUTINE
from tests.support.slack import click, texts

PEOPLE = st.sampled_from(["ana", "ben", "cat"])
PICK = st.integers(0, 1000)


def controls(card):
    elements = (element for block in card["blocks"] if block["type"] == "actions" for element in block["elements"])
    labels = ((element.get("text") or element["placeholder"])["text"] for element in elements)
    return [label for label in labels if label not in ("Log a contact attempt", "Follow up", "Correct the category")]


class Shift(RuleBasedStateMachine):
    """It judges each act by the words on the card that was pressed, and never by the marks that the buttons carry."""

    def __init__(self, clinic, interactions, reset):
        super().__init__()
        reset()
        clinic.slack.messages.clear()
        self.clinic, self.interactions = clinic, interactions
        self.seen, self.count = [], 0
        self.accepted = {}  # By patient, who has knowingly taken their unresolved case.
        self.backup = reset, {}

    def alerts(self):
        with self.clinic.db.read() as tx:
            return {row.id: AlertView(*row) for row in tx.execute(ALERT_VIEWS)}

    def settle(self):
        self.clinic.settle()
        self.seen += [copy.deepcopy(card) for card in self.clinic.slack.cards if card not in self.seen]

    def without_an_act(self, step):
        waiting = {alert.id for alert in self.alerts().values() if alert.waiting_since}
        step()
        self.settle()
        assert waiting <= {alert.id for alert in self.alerts().values() if alert.waiting_since}

    @initialize()
    def first_alert(self):
        self.write("a", "1", CRISIS)

    @rule(patient=st.sampled_from("ab"), name=st.sampled_from("12"), words=st.sampled_from([CRISIS, IMMINENT, ROUTINE]))
    def write(self, patient, name, words):
        """A name that was used before makes it an edit."""
        self.count += 1

        def store():
            with self.clinic.db.begin() as tx:
                messages.store(tx, [Message(name, patient, f"{words}. Note {self.count}.")])

        self.clinic.clock.advance(seconds=1)
        self.without_an_act(store)
        if words != ROUTINE:
            (alert,) = (it for it in self.alerts().values() if (it.patient_id, it.message_id) == (patient, name))
            assert alert.waiting_since

    @rule(presses=st.lists(st.tuples(PEOPLE, st.integers(1, 5), PICK, PEOPLE), min_size=1, max_size=4))
    def press(self, presses):
        for who, age, button, colleague in presses:
            card = self.seen[-min(age, len(self.seen))]
            label = controls(card)[button % len(controls(card))]
            choices = {"selected_user": f"U{colleague.upper()}", "selected_option": {"value": "other"}}
            before = self.alerts()
            self.interactions.handle(click(card, label, who, **choices))
            self.settle()
            self.judge(who, card, label, before)

    def judge(self, who, card, label, before):
        shown, after = texts(card["blocks"]), self.alerts()
        changed = [old for old in before.values() if old.waiting_since and not after[old.id].waiting_since]
        changed += [old for old in before.values() if after[old.id].case_state == "resolved" != old.case_state]
        taken = [new for new in after.values() if new.case_state == "claimed" and not new.handed_over]
        taken = [new for new in taken if self.accepted.get(new.patient_id) != new.owner_name]
        for old in (*changed, *(before[new.id] for new in taken)):
            assert f"Patient: {old.patient_id}" in shown
            assert case_status(old) in shown[0].split("\n") or self.accepted.get(old.patient_id) == who
        for old in changed:
            pressed = f"Message: {old.message_id}" in shown and label not in ("Take over", "Hand over to")
            read = old.text in shown or old.waiting_for in (None, "owner")
            assert read or (not pressed and old.waiting_for == "first_reading") or old.label == "not_crisis"
            assert not old.waiting_since or after[old.id].acknowledged_by == who
        for new in taken:
            assert new.owner_name == who
        self.accepted = {
            it.patient_id: it.owner_name for it in after.values() if it.case_state == "claimed" and not it.handed_over
        }

    @rule(seconds=st.sampled_from([-3600, 10, 301]))
    def move_the_clock(self, seconds):
        self.clinic.clock.advance(seconds=seconds)
        self.without_an_act(self.clinic.alerter.check_in)

    @rule()
    def back_up(self):
        self.backup = self.clinic.back_up(), dict(self.accepted)

    @rule()
    def restore(self):
        restore, accepted = self.backup
        restore()
        self.accepted = dict(accepted)
        self.clinic.alerter.check_in()

    @invariant()
    def every_case_escalates_or_has_an_owner_who_accepted_it(self):
        alerts = self.alerts().values()
        for alert in alerts:
            if alert.case_state == "resolved":
                assert alert.label and not alert.waiting_since
            elif not any(other.waiting_since for other in alerts if other.case_id == alert.case_id):
                assert alert.acknowledged_by and self.accepted[alert.patient_id] == alert.owner_name
            if alert.waiting_since:
                assert alert.waiting_since <= self.clinic.clock() + timedelta(seconds=5)

    def teardown(self):
        """What waits really does escalate."""
        waiting = {alert.id: alert.escalations for alert in self.alerts().values() if alert.waiting_since}
        self.clinic.wait(seconds=306)
        assert all(self.alerts()[name].escalations > steps for name, steps in waiting.items())


def test_each_unanswered_alert_escalates_or_was_accepted_on_a_current_view(clinic):
    interactions = Interactions(clinic.db, clinic.settings, Slack(clinic.settings.slack))
    reset = clinic.back_up()
    limits = settings(
        max_examples=12,
        stateful_step_count=15,
        suppress_health_check=list(HealthCheck),
        # Shrinking a failure would take minutes, and its steps are printed as they are.
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(lambda: Shift(clinic, interactions, reset), settings=limits)
