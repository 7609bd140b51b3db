"""Calls to outside systems, and the one place that classifies how they fail."""

from enum import Enum, auto
from typing import Any

import httpx

from crisis_alert.errors import CrisisAlertError, describe

_LONGEST_PAUSE = 300.0


class Failure(Enum):
    RETRY = auto()
    """It did not arrive, and may next time."""
    IN_DOUBT = auto()
    """It may have arrived."""
    RATE_LIMITED = auto()
    """The whole route must wait."""
    REFUSED = auto()
    """The far side will not take this content."""
    DEAD = auto()
    """The route will not work until an operator mends it."""


class SendError(CrisisAlertError):
    """Its message is a status or an error code, never a body or a URL: those can hold patient text or secrets."""

    def __init__(
        self, code: str, failure: Failure, retry_after: float | None = None, status: int | None = None
    ) -> None:
        super().__init__(code)
        self.code = code
        self.failure = failure
        self.retry_after = retry_after
        self.status = status
        """The HTTP status, if that was the fault."""


def request(client: httpx.Client, method: str, url: str, **options: Any) -> httpx.Response:
    """Returns a 2xx response or raises `SendError`. It neither retries nor follows redirects."""
    try:
        response = client.request(method, url, **options)
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout) as error:
        raise SendError(describe(error), Failure.RETRY) from None
    except httpx.HTTPError as error:
        raise SendError(describe(error), Failure.IN_DOUBT) from None
    if response.is_success:
        return response
    status = response.status_code
    raise SendError(f"HTTP {status}", _classify(status), retry_after(response), status)


def retry_after(response: httpx.Response) -> float | None:
    seconds = response.headers.get("Retry-After", "")
    return min(float(seconds), _LONGEST_PAUSE) if seconds.replace(".", "", 1).isdecimal() else None


def _classify(status: int) -> Failure:
    if status == 429:
        return Failure.RATE_LIMITED
    if status >= 500 or status == 408:
        return Failure.IN_DOUBT
    return Failure.DEAD if status < 400 or status in (401, 403, 404, 405, 410) else Failure.REFUSED
