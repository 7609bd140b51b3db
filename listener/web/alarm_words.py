"""What each alarm means to a specialist. Its own detail is for whoever runs the service, and may name a setting."""

from crisis_alert.store.values import spoken

_NOT_ARRIVING = "Messages may not be arriving. Read the inbox in the EMR."
_NOT_ASSESSED = "Messages are not being assessed. Read the inbox in the EMR."
_WORDS = {
    "alerter_stale": _NOT_ASSESSED,
    "canary": _NOT_ASSESSED,
    "backlog": "Messages are being assessed late. Read the inbox in the EMR.",
    "poll_failing": _NOT_ARRIVING,
    "sweep_failing": _NOT_ARRIVING,
    "silent_feed": _NOT_ARRIVING,
    "listener_stale": _NOT_ARRIVING,
    "pushes_refused": _NOT_ARRIVING,
    "token_expired": _NOT_ARRIVING,
    "token_expiring": "Messages still arrive, but a token must soon be replaced. Tell whoever runs the service.",
    "time_zone": "Messages carry the wrong time, and some may be missed.",
    "undelivered": "Alerts are not reaching everywhere they should. Work from this queue.",
    "escalation": "Unanswered alerts may not escalate. Keep this queue in view.",
    "nobody_on_duty": "Nobody is on duty, so alerts ping the whole channel.",
    "channel": "A Slack channel takes no posts, so its cases go to the usual one.",
    "model_degraded": "A simpler model is alerting, and misses more. Watch the review list.",
}


def plainly(alarm_name: str) -> str:
    kind = alarm_name.partition(":")[0]
    return _WORDS.get(kind, f"{spoken(kind)}. Tell whoever runs the service.")
