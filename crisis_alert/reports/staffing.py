"""ATRIUM, the average time to respond to urgent messages, when staff can put only so many a day first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crisis_alert.errors import CrisisAlertError
from crisis_alert.reports.grouping import By, response_times_of, split_by
from crisis_alert.reports.period import Period
from crisis_alert.reports.response_times import ResponseTimes
from crisis_alert.reports.traffic import Floats, Mask, count
from crisis_alert.reports.traffic_query import (
    read_alerts,
    read_cells,
    traffic_of,
)
from crisis_alert.reports.wording import duration, plural, still_waiting
from crisis_alert.store.database import Transaction

_POINTS = 25
LEAST_TRIAGED = 5
"""With fewer, one alert can move even a median far."""


@dataclass(frozen=True)
class Times:
    """In minutes."""

    urgent: float
    """Until a message that was put first is answered."""
    routine: float
    """Until any other is answered."""
    target: float
    handling: float
    """A specialist's work on one message that was put first."""

    def __post_init__(self) -> None:
        for name, minutes in vars(self).items():
            if not 0 <= minutes < 1e6:
                raise CrisisAlertError(f"The {name} time must be between 0 and a million minutes")


@dataclass(frozen=True)
class AtriumPoint:
    """Minutes at one capacity, when messages are put first by the model, by chance, or by a reader who never errs."""

    capacity: int
    model: float
    random: float
    human: float


@dataclass(frozen=True)
class Need:
    """The least daily capacity that meets the target."""

    capacity: int
    specialist_hours: float


@dataclass(frozen=True)
class Atrium:
    times: Times
    messages: int
    crises: int
    curve: list[AtriumPoint]
    """Empty when there is no crisis to respond to."""
    model: Need | None
    """None when no capacity meets the target."""
    random: Need | None
    human: Need | None

    @classmethod
    def measure(cls, days: Sequence[tuple[Mask, Floats]], times: Times, capacities: Sequence[int] = ()) -> Atrium:
        """`days` holds each day's labels and scores. Without `capacities`, the curve spans every useful one."""
        if min(capacities, default=0) < 0:
            raise CrisisAlertError("A capacity cannot be negative")
        messages, crises = sum(len(crisis) for crisis, _ in days), sum(count(crisis) for crisis, _ in days)
        if not crises:
            return cls(times, messages, crises, [], None, None, None)
        every = np.arange(max(len(crisis) for crisis, _ in days) + 1)
        reached = np.zeros((3, len(every)))
        for crisis, scores in days:
            reached += _reached(crisis, scores, every) / crises if crisis.any() else 0
        minutes = reached * times.urgent + (1 - reached) * times.routine
        most = len(every) - 1
        shown = sorted(set(capacities or [0, *np.geomspace(1, most, _POINTS).round().astype(int).tolist()]))
        curve = [AtriumPoint(capacity, *minutes[:, min(capacity, most)].tolist()) for capacity in shown]
        model, random, human = (_need(row, times) for row in minutes)
        return cls(times, messages, crises, curve, model, random, human)


def _reached(crisis: Mask, scores: Floats, capacities: NDArray[np.intp]) -> Floats:
    """Crises among the first k of one day, for each k. Tied scores are taken in random order."""
    _, rank, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    by_model = np.interp(capacities, np.r_[0, sizes.cumsum()], np.r_[0, np.bincount(rank, crisis).cumsum()])
    by_chance = np.minimum(capacities / len(crisis), 1) * count(crisis)
    return np.array([by_model, by_chance, np.minimum(capacities, count(crisis))])


def _need(minutes: Floats, times: Times) -> Need | None:
    enough = np.flatnonzero(minutes <= times.target + 1e-9)
    return Need(int(enough[0]), float(enough[0] * times.handling / 60)) if len(enough) else None


ASSUMED = Times(urgent=10, routine=480, target=60, handling=10)
"""ATRIUM's times where the clinic gives none and the database cannot tell."""


@dataclass(frozen=True)
class StaffingReport:
    period: Period
    urgent_measured: bool
    """The urgent time is the period's median from sent to triaged, and was neither given nor assumed."""
    unlabelled_alerts: int
    """They take up capacity, and are not counted as crises."""
    atrium: Atrium
    assumptions: list[str]
    """What the figures rest on, in whole sentences."""


def staffing_report(
    tx: Transaction,
    period: Period,
    *,
    urgent_minutes: float | None = None,
    routine_minutes: float | None = None,
    target_minutes: float = ASSUMED.target,
    handling_minutes: float | None = None,
    capacities: Sequence[int] = (),
) -> StaffingReport:
    """ATRIUM against the number of messages a day that staff can put first, and the number needed for a target."""
    responses = response_times_of(read_alerts(tx, period), tx.now)
    urgent, measured, basis = _urgent_time(urgent_minutes, responses)
    routine = ASSUMED.routine if routine_minutes is None else routine_minutes
    if urgent > routine and (urgent_minutes, routine_minutes) != (None, None):
        raise CrisisAlertError(
            f"A message put first cannot wait longer than any other ({routine:g} minutes). "
            f"It waits {duration(urgent * 60)}: {basis}."
        )
    handling = ASSUMED.handling if handling_minutes is None else handling_minutes
    # A clinic that answers its alerts this slowly cannot be answering other messages sooner.
    times = Times(urgent, max(routine, urgent), target_minutes, handling)
    days = [traffic_of(cells) for cells in split_by(read_cells(tx, period)[0], By.DAY).values()]
    atrium = Atrium.measure([(day.crisis, day.probability) for day in days], times, capacities)
    unlabelled = sum(int((~day.judged).sum()) for day in days)
    assumptions = _assumptions(times, basis, routine_minutes is not None, handling_minutes is not None)
    return StaffingReport(period, measured, unlabelled, atrium, assumptions)


def _urgent_time(given: float | None, responses: ResponseTimes) -> tuple[float, bool, str]:
    """The minutes, whether they were measured, and where they came from."""
    triaged = responses.sent_to_triaged
    if given is not None:
        return given, False, "as given"
    if triaged.median is None or triaged.count < LEAST_TRIAGED:
        return ASSUMED.urgent, False, f"assumed, since fewer than {LEAST_TRIAGED} alerts were triaged"
    waiting = still_waiting(responses.untriaged, responses.longest_untriaged)
    left_out = f", which leaves out {waiting}" if waiting else ""
    return triaged.median / 60, True, f"the median of {plural(triaged.count, 'triaged alert')}{left_out}"


def _assumptions(times: Times, basis: str, routine_given: bool, handling_given: bool) -> list[str]:
    no_gain = "Any other is taken to wait as long, so putting messages first gains nothing. Give your own routine time."
    routine_basis = "as given" if routine_given else "assumed, since the service cannot see it"
    routine = f"Any other waits {duration(times.routine * 60)}: {routine_basis}."
    handling_basis = "as given" if handling_given else "assumed"
    return [
        f"A message put first waits {duration(times.urgent * 60)}: {basis}.",
        routine if routine_given or times.routine > times.urgent else no_gain,
        f"Each message put first takes {duration(times.handling * 60)} of work: {handling_basis}.",
        "Only labelled crises count. The hours are a workload, with nothing for cover at night or for peaks.",
    ]
