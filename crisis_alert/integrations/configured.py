"""The routes and sources that the settings turn on."""

from collections.abc import Callable
from functools import partial

from crisis_alert.detection.questionnaires.rules import load_rules
from crisis_alert.integrations.fhir.server import FhirServer
from crisis_alert.integrations.fhir.source import FhirFormsSource, FhirSource
from crisis_alert.integrations.fhir.tasks import TaskRoute
from crisis_alert.integrations.pagerduty.events import PagerDuty, PagerRoute
from crisis_alert.integrations.pagerduty.schedules import follow_schedules
from crisis_alert.integrations.slack.card_senders import CardUpdater
from crisis_alert.integrations.slack.channels import SlackChannels
from crisis_alert.integrations.slack.client import Slack
from crisis_alert.integrations.slack.users import join_accounts
from crisis_alert.integrations.source import Source
from crisis_alert.integrations.sql import SqlFormsSource, SqlSource
from crisis_alert.integrations.twilio.source import TwilioSource
from crisis_alert.integrations.webhooks import WebhookRoute
from crisis_alert.outbox.cards import last_channel_id
from crisis_alert.outbox.routes import Route
from crisis_alert.outbox.sender import Sender
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database


def configured_routes(db: Database, settings: Settings) -> dict[Route, Sender]:
    senders: dict[Route, Sender] = {}
    if settings.slack:
        slack = Slack(settings.slack, partial(last_channel_id, db))
        senders[Route.CHAT] = SlackChannels(db, settings, slack, settings.alert_channels)
        senders[Route.CHAT_UPDATE] = CardUpdater(db, settings, slack)
        if settings.escalation.channel:
            senders[Route.CHAT_ESCALATION] = SlackChannels(db, settings, slack, [settings.escalation.channel])
    if settings.pagerduty:
        senders[Route.PAGER] = PagerRoute(db, settings, PagerDuty(settings.pagerduty))
    if settings.webhook:
        senders[Route.WEBHOOK] = WebhookRoute(db, settings, settings.webhook)
    if settings.fhir and settings.fhir.tasks:
        senders[Route.EMR_TASK] = TaskRoute(db, settings, FhirServer(settings.fhir))
    return senders


def team_jobs(db: Database, settings: Settings) -> list[Callable[[], None]]:
    """What keeps people's accounts and shifts in step with outside systems."""
    jobs: list[Callable[[], None]] = []
    if settings.slack:
        jobs.append(partial(join_accounts, db, Slack(settings.slack)))
    if settings.pagerduty and settings.pagerduty.schedules:
        jobs.append(partial(follow_schedules, db, settings.pagerduty))
    return jobs


def configured_sources(settings: Settings, db: Database | None = None) -> list[Source]:
    """Pollers need `db`. Without it a source reads as if it had never been polled."""
    sources: list[Source] = []
    if settings.sql_source:
        sources.append(SqlSource(settings.sql_source, settings.contact_fields))
    if settings.fhir and settings.fhir.poll:
        sources.append(FhirSource(settings.fhir, settings, db))
    if settings.twilio and settings.twilio.account_sid:
        sources.append(TwilioSource(settings.twilio, settings.twilio.account_sid))
    if settings.sql_source and settings.sql_source.questionnaire_query:
        rules = load_rules(settings.questionnaires_file)
        sources.append(SqlFormsSource(settings.sql_source, settings.contact_fields, rules))
    if settings.fhir and settings.fhir.poll and settings.fhir.questionnaires is not False:
        sources.append(FhirFormsSource(settings.fhir, settings, db))
    return sources
