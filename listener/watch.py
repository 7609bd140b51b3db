"""The listener's watch over what it cannot work without: the database, an alerter and its Slack socket."""

import threading
import uuid

from sqlalchemy.exc import SQLAlchemyError

from crisis_alert.integrations.direct_alarms import DATABASE_LOST, DirectAlarms
from crisis_alert.integrations.slack.socket import Socket
from crisis_alert.monitoring import health
from crisis_alert.monitoring.health import ALERTER_STALE, Half
from listener.context import Context


class Watch:
    def __init__(self, context: Context, socket: Socket | None = None) -> None:
        self._context = context
        self._socket = socket
        self._alarms = DirectAlarms(context.settings)
        self._name = uuid.uuid4().hex

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.step()
            stop.wait(self._context.settings.watchdog.interval_seconds)

    def step(self) -> None:
        settings = self._context.settings
        db = self._context.db
        try:
            db.end_frozen_sessions()
            with db.begin() as tx:
                failing = " ".join(f"{way_in}:{code}" for way_in, code in self._context.refused.lasting(tx.now).items())
                health.check_in(tx, self._name, Half.LISTENER, settings, failing=failing or None)
                running, writable = health.status(tx, settings).running, db.can_write(tx)
        except SQLAlchemyError:
            writable = False
        if not writable:
            # An alerter in this process raises this alarm itself.
            self._alarms.update("database_lost", DATABASE_LOST, faulty=self._context.can_assess is None)
            return
        self._alarms.update("database_lost", DATABASE_LOST, faulty=False)
        self._alarms.update("alerter_stale", ALERTER_STALE, faulty=not running[Half.ALERTER])
        if self._socket:
            detail = "The Slack socket is down, so buttons do nothing. Use the web queue."
            self._alarms.update("slack_socket", detail, faulty=not self._socket.connected)
