"""How well the service's decisions matched the labels that specialists gave."""

from dataclasses import dataclass

from crisis_alert.evaluation.statistics import Confusion, clopper_pearson, delong_auc
from crisis_alert.reports.hidden_misses import estimate_sensitivity
from crisis_alert.reports.traffic import Figure, Mask, Traffic, count


@dataclass(frozen=True)
class Screen:
    """One way of flagging messages. Unlabelled alerts are left out, and other unlabelled messages presumed routine."""

    confusion: Confusion
    sensitivity: Figure
    specificity: Figure
    ppv: Figure
    npv: Figure
    flagged_share: Figure
    """Of all messages, unlabelled alerts included."""

    @classmethod
    def measure(cls, traffic: Traffic, flagged: Mask) -> Screen:
        judged = traffic.judged
        confusion = Confusion.count(traffic.crisis[judged], flagged[judged])
        return cls(confusion, **confusion.rates(), flagged_share=clopper_pearson(count(flagged), len(traffic)))


@dataclass(frozen=True)
class Performance:
    messages: int
    alerts: int
    unlabelled_alerts: int
    reviews: int
    unlabelled_reviews: int
    sampled: int
    unlabelled_sampled: int
    model: Screen
    """The alerts. Its sensitivity is the presumed one."""
    with_review: Screen
    """The alerts and the review band together."""
    filter_alone: Screen
    auc: Figure
    estimated_sensitivity: Figure
    """From the labelled part of the random sample and of the review band. Undefined with too few such labels."""
    estimated_misses: Figure

    @classmethod
    def measure(cls, traffic: Traffic) -> Performance:
        unlabelled, judged, sampled = ~traffic.labelled, traffic.judged, traffic.sample_share > 0
        sensitivity, misses = estimate_sensitivity(traffic)
        return cls(
            messages=len(traffic),
            alerts=count(traffic.alerted),
            unlabelled_alerts=count(traffic.alerted & unlabelled),
            reviews=count(traffic.reviewed),
            unlabelled_reviews=count(traffic.reviewed & unlabelled),
            sampled=count(sampled),
            unlabelled_sampled=count(sampled & unlabelled),
            model=Screen.measure(traffic, traffic.alerted),
            with_review=Screen.measure(traffic, traffic.alerted | traffic.reviewed),
            filter_alone=Screen.measure(traffic, traffic.passed_filter),
            auc=delong_auc(traffic.crisis[judged], traffic.probability[judged]),
            estimated_sensitivity=sensitivity,
            estimated_misses=misses,
        )
