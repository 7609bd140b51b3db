"""The configured FHIR server. Every request is built on its address, so credentials can go nowhere else."""

import json
import time
from base64 import b64encode
from collections.abc import Generator, Iterator, Sequence
from datetime import timedelta
from typing import Any

import httpx

from crisis_alert.integrations.fhir.auth import Credentials, same_origin
from crisis_alert.integrations.fhir.resources import Resource, listed
from crisis_alert.integrations.http import Failure, SendError, request
from crisis_alert.integrations.rows import parse_mail_time
from crisis_alert.settings import FhirSettings

Query = Sequence[tuple[str, str]]

_FHIR_JSON = "application/fhir+json"
# Without no-cache, HAPI answers a repeated search from the last minute's result.
_HEADERS = {"Accept": _FHIR_JSON, "Cache-Control": "no-cache", "Prefer": "handling=strict"}
_RATE_LIMIT_TRIES = 5
# A smaller lag is lost in the overlap of polls, and a greater one is no clock's time.
_LEAST_LAG, _MOST_LAG = timedelta(minutes=1), timedelta(hours=27)


class FhirServer:
    def __init__(self, settings: FhirSettings) -> None:
        self._base = httpx.URL(settings.base_url.rstrip("/"))
        self._page_size = settings.page_size
        self._http = httpx.Client(timeout=settings.timeout_seconds)
        self._credentials = Credentials(settings, self._http)
        self._can_renew = bool(settings.client_id)
        self.behind = timedelta()
        """How far its clock is behind ours. Its new resources look that much older."""

    def read(self, kind: str, name: str) -> Resource:
        return resource_in(self._call("GET", self._url(f"{kind}/{name}")), kind)

    def read_binary(self, name: str) -> Resource:
        """Some servers answer with the content itself, whatever was asked for."""
        answer = self._call("GET", self._url(f"Binary/{name}"))
        if "json" in (kind := answer.headers.get("Content-Type", "")):
            return resource_in(answer, "Binary")
        return {"contentType": kind, "data": b64encode(answer.content).decode()}

    def write(self, method: str, path: str, resource: Resource, headers: dict[str, str]) -> httpx.Response:
        headers = {"Content-Type": _FHIR_JSON, "Prefer": "return=representation", **headers}
        return self._call(method, self._url(path), json.dumps(resource).encode(), headers)

    def search(self, kind: str, query: Query) -> Iterator[list[Resource]]:
        """Every page of matches, or an error: a search never ends early in silence. Pages may be empty."""
        first = self._url(kind).copy_merge_params([("_count", str(self._page_size)), *query])
        bundle = yield from self._bundle(first)
        if _next_link(bundle):
            yield from self._follow_links(first, bundle, kind)
        else:
            yield from self._follow_offsets(first, bundle, kind)

    def _follow_links(self, url: httpx.URL, bundle: Resource, kind: str) -> Iterator[list[Resource]]:
        visited = set()
        while True:
            yield from _page(bundle, kind)
            if not (link := _next_link(bundle)):
                return
            url = self._on_this_server(url, link, kind)
            if hash(url) in visited:
                raise SendError("the server's next links run in a circle", Failure.DEAD)
            visited.add(hash(url))
            bundle = yield from self._bundle(url)

    def _follow_offsets(self, first: httpx.URL, bundle: Resource, kind: str) -> Iterator[list[Resource]]:
        """Some servers give no next link. Unless a total says that this is all, only asking shows it."""
        seen = 0
        while True:
            yield from _page(bundle, kind)
            ids = [resource.get("id") for resource in _matches(bundle, kind)]
            seen += len(ids)
            counted = isinstance(bundle.get("total"), int)
            short = counted and bundle["total"] > seen
            if not (ids and (short or not counted or len(ids) == self._page_size)):
                return
            try:
                bundle = yield from self._bundle(first.copy_set_param("_offset", seen))
            except SendError as error:
                if short or error.failure != Failure.REFUSED:
                    raise
                return
            if ids == [resource.get("id") for resource in _matches(bundle, kind)]:
                if short:
                    raise SendError("the server has more matches but no way to page through them", Failure.DEAD)
                return

    def _bundle(self, url: httpx.URL) -> Generator[list[Resource], None, Resource]:
        """Waits out a rate limit, or a long catch-up would start over for ever. Empty pages show that it is alive."""
        for _ in range(_RATE_LIMIT_TRIES - 1):
            try:
                return resource_in(self._call("GET", url), "Bundle")
            except SendError as error:
                if error.failure != Failure.RATE_LIMITED:
                    raise
                resume_at = time.monotonic() + (1 if error.retry_after is None else error.retry_after)
            while time.monotonic() < resume_at:
                time.sleep(0.1)
                yield []
        return resource_in(self._call("GET", url), "Bundle")

    def _on_this_server(self, current: httpx.URL, link: str, kind: str) -> httpx.URL:
        """Behind a proxy, a server's links often name its inner address. Only their query is used."""
        named = current.join(link)
        if same_origin(named, self._base):
            return self._base.copy_with(raw_path=named.raw_path)
        return (self._url(kind) if named.path.endswith(f"/{kind}") else self._base).copy_with(query=named.query)

    def _url(self, path: str) -> httpx.URL:
        return self._base.copy_with(path=f"{self._base.path.rstrip('/')}/{path}")

    def _call(
        self, method: str, url: httpx.URL, body: bytes | None = None, headers: dict[str, str] | None = None
    ) -> httpx.Response:
        def send(*, renew: bool) -> httpx.Response:
            signed = _HEADERS | (headers or {}) | self._credentials.headers(renew=renew)
            answer = request(self._http, method, str(url), content=body, headers=signed)
            self.behind = _behind(answer)
            return answer

        try:
            return send(renew=False)
        except SendError as error:
            if not (error.status == 401 and self._can_renew):
                raise
        return send(renew=True)


def _behind(answer: httpx.Response) -> timedelta:
    theirs = parse_mail_time(answer.headers.get("Date"))
    lag = timedelta(seconds=time.time() - theirs.timestamp()) if theirs else timedelta()
    return lag if _LEAST_LAG < lag < _MOST_LAG else timedelta()


def resource_in(response: httpx.Response, kind: str) -> Resource:
    try:
        resource: Any = json.loads(response.content.decode("utf-8-sig", "replace"), strict=False)
    except ValueError:
        resource = None
    if not (isinstance(resource, dict) and resource.get("resourceType") == kind):
        raise SendError(f"the answer is not a FHIR {kind} in JSON", Failure.RETRY)
    return resource


def _matches(bundle: Resource, kind: str) -> list[Resource]:
    resources = (entry.get("resource") for entry in listed(bundle.get("entry")) if isinstance(entry, dict))
    return [it for it in resources if isinstance(it, dict) and it.get("resourceType") == kind]


def _page(bundle: Resource, kind: str) -> Iterator[list[Resource]]:
    yield _matches(bundle, kind)
    issues = [issue for outcome in _matches(bundle, "OperationOutcome") for issue in listed(outcome.get("issue"))]
    if any(isinstance(issue, dict) and issue.get("severity") in ("error", "fatal") for issue in issues):
        raise SendError("the server reports that its search failed in part", Failure.RETRY)


def _next_link(bundle: Resource) -> str | None:
    for link in listed(bundle.get("link")):
        match link:
            case {"relation": "next", "url": str(url)}:
                return url
    return None
