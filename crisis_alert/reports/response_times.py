"""How long alerts took to reach a specialist and to be judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crisis_alert.reports.traffic import Floats

Timeline = tuple[float, float, float, float]
"""When one alert was sent, raised, posted and triaged, in seconds. NaN for a step not reached."""


@dataclass(frozen=True)
class Spread:
    """In seconds, over the `count` alerts that reached both steps."""

    count: int = 0
    median: float | None = None
    q1: float | None = None
    q3: float | None = None
    mean: float | None = None
    longest: float | None = None

    @classmethod
    def measure(cls, seconds: Floats) -> Spread:
        # A sender's clock can run ahead, and an alert can be judged on the web before its card is posted.
        known = seconds[~np.isnan(seconds)].clip(0).round(3)
        if not len(known):
            return cls()
        median, q1, q3 = np.quantile(known, (0.5, 0.25, 0.75)).tolist()
        return cls(len(known), median, q1, q3, float(known.mean()), float(known.max()))


@dataclass(frozen=True)
class ResponseTimes:
    sent_to_alerted: Spread
    """Until the alert stood in the web queue."""
    sent_to_posted: Spread
    """Until Slack accepted its card."""
    posted_to_triaged: Spread
    sent_to_triaged: Spread
    untriaged: int
    longest_untriaged: float | None
    """Seconds since the oldest of them was sent. No spread counts an alert that still waits for its second step."""

    @classmethod
    def measure(cls, timelines: Sequence[Timeline], now: float) -> ResponseTimes:
        sent, alerted, posted, triaged = np.array(timelines, float).reshape(-1, 4).T
        spans = (alerted - sent, posted - sent, triaged - posted, triaged - sent)
        to_alert, to_post, from_post, to_triage = map(Spread.measure, spans)
        waiting = Spread.measure(now - sent[np.isnan(triaged)])
        return cls(to_alert, to_post, from_post, to_triage, waiting.count, waiting.longest)
