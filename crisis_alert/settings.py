"""Every setting, with its default. The program fills these from the environment; the library is handed them."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote, urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import NoDecode


def _split(value: object) -> object:
    if isinstance(value, str):
        return [word for part in value.strip("[]").split(",") if (word := part.strip(" \"'"))]
    return value


def _http_url(value: str) -> str:
    HttpUrl(value)
    return value


def _each(pattern: str, rule: str) -> AfterValidator:
    def check(words: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(pattern, word) for word in words):
            raise ValueError(rule)
        return words

    return AfterValidator(check)


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
Url = Annotated[str, AfterValidator(_http_url)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Mentions = Annotated[Words, _each("[UWS][A-Z0-9]+", "use Slack ids such as U012AB3CD or S0614TZR7, not names")]
_CATEGORIES = "suicide|self_harm|violence_to_others|domestic_violence|abuse_or_neglect|medical_emergency"
UTC_ZONE = ZoneInfo("UTC")


_STAFF_SENDERS = (
    *("staff", "clinician", "provider", "practitioner", "doctor", "physician", "nurse", "therapist", "prescriber"),
    *("care_team", "care team", "care-team", "counselor", "counsellor", "psychiatrist", "coach", "admin", "bot"),
)


class Section(BaseModel):
    # A misspelt setting must not leave a route silently off.
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class SqlSourceSettings(Section):
    url: SecretStr
    query: str = Field(pattern=":since")
    questionnaire_query: str | None = Field(None, pattern=":since")
    attributes: Annotated[Words, AfterValidator(lambda names: tuple(name.lower() for name in names))] = ()
    """The further columns to keep, for reports to group by."""
    timezone: ZoneInfo = UTC_ZONE
    timeout_seconds: Positive = 30

    @model_validator(mode="after")
    def _text_is_no_attribute(self) -> Self:
        if "text" in self.attributes:
            raise ValueError("ATTRIBUTES must not name a column of patient text")
        return self


class SlackSettings(Section):
    bot_token: SecretStr
    channel: str
    message_text: Literal["full", "none"]
    signing_secret: SecretStr | None = None
    app_token: SecretStr | None = None
    api_url: Url = "https://slack.com/api/"
    timeout_seconds: Positive = 5

    @model_validator(mode="before")
    @classmethod
    def _text_rule_is_chosen(cls, values: object) -> object:
        if isinstance(values, dict) and "message_text" not in values:
            raise ValueError(
                "set SLACK__MESSAGE_TEXT to 'full' if this workspace is covered for patient text, else 'none'"
            )
        return values


class EscalationSettings(Section):
    after_seconds: Positive = 300
    imminent_after_seconds: Positive | None = None
    imminent_idle_minutes: Positive = 15
    mention: Mentions = ()
    channel: str | None = None
    outcome_minutes: Positive = 60
    unreadable_minutes: Positive = 30
    digest_minutes: Positive = 240
    fall_over_seconds: Positive = 60

    @property
    def quiet_seconds(self) -> float:
        """The least time between two notifications about one case."""
        return min(300, self.after_seconds)

    @property
    def imminent_seconds(self) -> float:
        """The time between an imminent alert's steps."""
        return self.imminent_after_seconds or min(60, self.after_seconds)


class RoutingRule(Section):
    """It matches a case that meets all of its conditions."""

    category: Annotated[Words, _each(_CATEGORIES, f"a category is one of {_CATEGORIES.replace('|', ', ')}")] = ()
    urgency: Literal["imminent", "standard"] | None = None
    attributes: dict[str, Words] = {}
    channel: str | None = None
    mention: Mentions = ()

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.channel or self.mention):
            raise ValueError("a rule needs a channel, or someone to mention")
        return self


class PagerDutySettings(Section):
    routing_key: SecretStr
    url: Url = "https://events.pagerduty.com/v2/enqueue"
    schedules: Words = ()
    """Whoever is on call in these is on duty."""
    api_key: SecretStr | None = None
    api_url: Url = "https://api.pagerduty.com"

    @model_validator(mode="after")
    def _schedules_have_a_key(self) -> Self:
        if bool(self.schedules) != bool(self.api_key):
            raise ValueError("SCHEDULES goes together with API_KEY, a read-only REST key")
        return self


class WatchdogSettings(Section):
    heartbeat_url: Url | None = None
    interval_seconds: Positive = 10
    silent_minutes: Positive = 120
    backlog_seconds: Positive = 60
    stale_seconds: Positive = 60
    canary_seconds: Positive = 300


class FhirSettings(Section):
    base_url: Url
    token: SecretStr | None = None
    client_id: str | None = None
    client_secret: SecretStr | None = None
    private_key_file: Path | None = None
    key_id: str | None = None
    token_url: Url | None = None
    scope: str | None = None
    hook_secret: SecretStr | None = None
    search: str = ""
    """Further search parameters, as in a URL."""
    page_size: int = Field(100, ge=20, le=10_000)
    poll: bool = True
    questionnaires: bool | None = None
    """Whether to poll for them too. Unset, they are polled if the server allows it."""
    tasks: bool = False
    canvas_requester: str | None = Field(None, pattern=r"^Practitioner/[\w.-]+$")
    """Tasks are then written as Canvas needs them, in this practitioner's name."""
    timeout_seconds: Positive = 30

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if sum(map(bool, (self.token, self.client_secret, self.private_key_file))) > 1:
            raise ValueError("set only one of TOKEN, CLIENT_SECRET and PRIVATE_KEY_FILE")
        if bool(self.client_id) != bool(self.client_secret or self.private_key_file):
            raise ValueError("CLIENT_ID goes together with CLIENT_SECRET or PRIVATE_KEY_FILE")
        if bool(self.key_id) != bool(self.private_key_file):
            raise ValueError("KEY_ID goes together with PRIVATE_KEY_FILE")
        return self


class TwilioSettings(Section):
    auth_token: SecretStr
    pseudonym_key: SecretStr = Field(min_length=16)
    """Apart from the auth token, so that rotating that neither renames patients nor repeats their alerts."""
    account_sid: str | None = Field(None, pattern=r"^AC\w+$")
    shared_key: SecretStr | None = None
    webhook_url: Url | None = None
    numbers: Annotated[Words, _each(r"([a-z]+:)?\+\d+|\d{5,6}", "write numbers as Twilio does: +15005550006")] = ()
    api_url: Url = "https://api.twilio.com"
    timeout_seconds: Positive = 30


def _signing_secret(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(r"(whsec_)?([A-Za-z0-9+/]{4}){4,}([A-Za-z0-9+/]{2,3}={0,2})?", secret.get_secret_value()):
        raise ValueError("use whsec_ followed by the output of `openssl rand -base64 32`")
    return secret


SigningSecret = Annotated[SecretStr, AfterValidator(_signing_secret)]


class WebhookSettings(Section):
    url: Url
    secret: SigningSecret
    previous_secret: SigningSecret | None = None
    message_text: Literal["full", "none"] = "none"
    timeout_seconds: Positive = 15


class OidcSettings(Section):
    issuer: Url
    client_id: str = Field(min_length=1)
    client_secret: SecretStr = Field(min_length=1)
    role_claim: str = "roles"
    viewers: Words = ()
    specialists: Words = ()
    admins: Words = ()
    """The claim's values that give each role. With none of the three set, a role's own name gives it."""
    hosted_domain: str | None = None
    extra_scopes: Words = ()
    reauthenticate: bool = True
    """Otherwise the provider's own session lets whoever is at an abandoned desk back in with one click."""

    @field_validator("issuer")
    @classmethod
    def _is_private(cls, issuer: str) -> str:
        address = urlsplit(issuer)
        if address.scheme != "https" and address.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise ValueError("use an https address")
        return issuer


class RetrainingSettings(Section):
    every_days: Positive | None = None


class Settings(Section):
    database_url: SecretStr = SecretStr("sqlite:///crisis-alert.db")
    public_url: Url | None = None
    page_url: Url | None = None
    """Where specialists reach the pages, if not at the public URL."""
    timezone: ZoneInfo = UTC_ZONE
    secrets_dir: Path | None = None
    session_idle_minutes: float = Field(60, gt=0, le=14 * 60)
    oidc: OidcSettings | None = None

    pipeline: Literal["full", "lasso", "paper"] = "full"
    cost_ratio: Positive = 20
    prevalence: float = Field(0.0055, gt=0, lt=1)
    review_share: Share = 0.05
    sample_share: Share = 0.005
    model_dir: Path | None = None
    encoder_dir: Path | None = None
    terms_file: Path | None = None
    questionnaires_file: Path | None = None
    categories_off: Annotated[
        Words, _each("abuse_or_neglect|medical_emergency", "only abuse_or_neglect and medical_emergency can be off")
    ] = ()

    poll_seconds: Positive = 10
    lookback_minutes: Positive = 10
    extra_staff_senders: Words = ()
    staff_senders: Words = Field(_STAFF_SENDERS, validate_default=True)
    """With `extra_staff_senders` added."""
    contact_fields: Annotated[Words, AfterValidator(lambda names: tuple(name.lower() for name in names))] = ()
    """The SQL columns and pushed attributes that say how to reach the patient."""
    chart_url: Annotated[Url, Field(max_length=1000)] | None = None
    retention_days: Positive | None = None

    sql_source: SqlSourceSettings | None = None
    fhir: FhirSettings | None = None
    twilio: TwilioSettings | None = None
    slack: SlackSettings | None = None
    pagerduty: PagerDutySettings | None = None
    webhook: WebhookSettings | None = None
    escalation: EscalationSettings = EscalationSettings()
    routing: tuple[RoutingRule, ...] = ()
    watchdog: WatchdogSettings = WatchdogSettings()
    retraining: RetrainingSettings = RetrainingSettings()

    @field_validator("staff_senders")
    @classmethod
    def _with_extra_senders(cls, senders: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        senders = tuple(dict.fromkeys((*senders, *info.data.get("extra_staff_senders", ()))))
        if "patient" in map(str.casefold, senders):
            raise ValueError("neither this nor EXTRA_STAFF_SENDERS may hold 'patient', since staff are never assessed")
        return senders

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.chart_url and "{patient_id}" not in self.chart_url:
            raise ValueError("CHART_URL must hold {patient_id}")
        if (self.escalation.channel or self.routing) and not self.slack:
            raise ValueError("ESCALATION__CHANNEL and ROUTING need the SLACK__ settings")
        return self

    @property
    def named_attributes(self) -> tuple[str, ...]:
        """The SQL source's columns that the clinic has said hold no patient text."""
        return self.sql_source.attributes if self.sql_source else ()

    @property
    def alert_channels(self) -> list[str]:
        """The default one, then those that routing rules name."""
        named = [self.slack.channel if self.slack else None, *(rule.channel for rule in self.routing)]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def card_channels(self) -> list[str]:
        """The alert channels and the escalation channel."""
        return [*self.alert_channels, *filter(None, [self.escalation.channel])]

    def chart_link(self, patient_id: str) -> str | None:
        return self.chart_url and self.chart_url.replace("{patient_id}", quote(patient_id, safe=""))

    def page_link(self, path: str) -> str | None:
        base = self.page_url or self.public_url
        return base and base.rstrip("/") + path
