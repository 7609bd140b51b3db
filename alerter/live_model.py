"""Keeps this alerter on the model that the database says is live."""

import logging
import threading

from alerter.scoring import Scoring
from crisis_alert.errors import describe
from crisis_alert.retraining import registry
from crisis_alert.retraining.loading import Loader, stored_loader
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database

log = logging.getLogger(__name__)


class LiveModel:
    def __init__(self, db: Database, settings: Settings, scoring: Scoring) -> None:
        self.fault: str | None = None
        """Why the model in use is not the live one."""
        self._db = db
        self._settings = settings
        self._scoring = scoring
        self._wanted: str | None = None
        self._loaded: str | None = None
        self._following = threading.Lock()

    def follow(self, *, retry: bool = False) -> None:
        """Take up a promotion or a rollback. A model that fails to load gives way to the one that it replaced.

        The models are tried newest first. None stands for the configured one, which is tried last.
        """
        with self._following:
            with self._db.read() as tx:
                succession = [*registry.succession(tx), None]
            if succession[0] == self._wanted and not (retry and self.fault):
                return
            causes = []
            for version in succession:
                # A failure to read the database is not the model's, so it is raised and the next call tries again.
                if version == self._loaded or not (cause := self._switch(version, self._loader(version))):
                    break
                causes.append(cause)
            self._wanted = succession[0]
            self.fault = self._explain(causes[0]) if causes else None

    def _loader(self, version: str | None) -> Loader:
        if version is None:
            return self._scoring.configured_loader
        with self._db.read() as tx:
            return stored_loader(self._settings, registry.archive(tx, version), self._scoring.bert, for_alerting=True)

    def _switch(self, version: str | None, load: Loader) -> str | None:
        """Returns the cause of a failure."""
        try:
            self._scoring.switch(load)
        except Exception as error:
            log.error("model.failed version=%s error=%s", version, describe(error))
            return describe(error)
        self._loaded = version
        log.info("model.in_use version=%s", version or "configured")
        return None

    def _explain(self, cause: str) -> str:
        in_use, wanted = (version or "the configured model" for version in (self._loaded, self._wanted))
        return f"Alerting on {in_use} in place of {wanted}, which does not load: {cause}"
