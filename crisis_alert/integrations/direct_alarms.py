"""Alarms that cannot wait for the outbox, because the database or the alerter is what failed."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress

from crisis_alert.integrations.http import SendError
from crisis_alert.integrations.pagerduty.events import PagerDuty
from crisis_alert.integrations.slack.blocks import alarm_text
from crisis_alert.integrations.slack.client import Slack
from crisis_alert.settings import Settings

log = logging.getLogger(__name__)

DATABASE_LOST = "crisis-alert cannot write to its database. No message is being stored, assessed or delivered."
REPEAT_SECONDS = 900
_RETRY_SECONDS = 60


class DirectAlarms:
    """Each route is told once a fault has lasted `grace` seconds, every 15 minutes after, and when it ends."""

    def __init__(self, settings: Settings) -> None:
        self._grace = settings.watchdog.interval_seconds
        self._routes: list[Callable[[str, str, bool], object]] = []
        self._since: dict[str, float] = {}
        self._told: dict[tuple[str, int], float] = {}
        if settings.slack:
            slack = Slack(settings.slack)
            self._routes += [_in_slack(slack, c) for c in (settings.slack.channel, settings.escalation.channel) if c]
        self._pager = pager = PagerDuty(settings.pagerduty) if settings.pagerduty else None
        self._ending_due: dict[str, float] = {}
        if pager:
            self._routes.append(lambda name, detail, on: pager.trigger(name, detail) if on else pager.resolve(name))

    def update(self, name: str, detail: str, *, faulty: bool, at_once: bool = False) -> None:
        now = time.monotonic()
        if faulty:
            if now - self._since.setdefault(name, now) < self._grace and not at_once:
                return
            log.error("alarm.active name=%s", name)
        else:
            self._since.pop(name, None)
            self._end_earlier_incident(name, now)
        for index, send in enumerate(self._routes):
            told = self._told.get((name, index))
            if (told is None or now - told >= REPEAT_SECONDS) if faulty else told is not None:
                try:
                    send(name, detail, faulty)
                except SendError as error:
                    log.error("alarm.unsent name=%s error=%s", name, error)
                    continue
                if faulty:
                    self._told[name, index] = now
                else:
                    del self._told[name, index]

    def _end_earlier_incident(self, name: str, now: float) -> None:
        """One that was left open at a restart would swallow the next outage's page."""
        if any(told == name for told, _ in self._told):
            self._ending_due[name] = math.inf  # Ending this process's own incident ends that one too.
        elif self._pager and now >= self._ending_due.get(name, now):
            self._ending_due[name] = now + _RETRY_SECONDS
            with suppress(SendError):
                self._pager.resolve(name)
                self._ending_due[name] = math.inf


def _in_slack(slack: Slack, channel: str) -> Callable[[str, str, bool], object]:
    return lambda _name, detail, raised: slack.post(channel, text=alarm_text(detail, raised=raised))
