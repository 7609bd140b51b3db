"""How close weekly estimates come to the target."""

from typing import NamedTuple

import numpy as np

from crisis_alert.nowcast.weeks import Series


class Errors(NamedTuple):
    """Over the weeks that have both values. None where a figure is undefined, such as MAPE at a target of 0."""

    weeks: int = 0
    r: float | None = None
    rmse: float | None = None
    mape: float | None = None
    smape: float | None = None
    total_error: float | None = None
    """The estimated total over the true one, less one. It and the two before it are percentages."""

    @classmethod
    def measure(cls, target: Series, estimates: Series) -> Errors:
        both = np.isfinite(target) & np.isfinite(estimates)
        if not both.any():
            return cls()
        target, estimates = target[both], estimates[both]
        misses = abs(estimates - target)
        with np.errstate(all="ignore"):
            figures = (
                np.mean((target - target.mean()) * (estimates - estimates.mean())) / (target.std() * estimates.std())
                if np.ptp(target) and np.ptp(estimates)
                else np.nan,
                np.sqrt(np.mean(misses**2)),
                100 * np.mean(misses / abs(target)),
                200 * np.mean(np.nan_to_num(misses / (abs(target) + abs(estimates)))),
                100 * (estimates.sum() / target.sum() - 1),
            )
        return cls(len(target), *(float(figure) if np.isfinite(figure) else None for figure in figures))
