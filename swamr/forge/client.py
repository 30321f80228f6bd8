"""Requests to a forge. Gitea's API copies GitHub's, so one client serves both, and makes each GET conditional."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar
from urllib.parse import urlencode

import httpx
from githubkit import GitHub
from githubkit.exception import GraphQLFailed, RateLimitExceeded, RequestError, RequestFailed
from pydantic import BaseModel

from swamr.errors import SwamrError
from swamr.forge.errors import ForgeError, TokenError, UnavailableError
from swamr.forge.location import Location
from swamr.pipeline.picking import headline

Model = TypeVar("Model", bound=BaseModel)

_TIMEOUT_SECONDS = 30
_LONGEST_LIMIT_SECONDS = 24 * 3600
_PAGE_SIZES = {"gitea": ("limit", 50), "github": ("per_page", 100)}
_MOST_PAGES = 200
_MOST_REDIRECTS = 5
_TAIL_BYTES = 256 * 1024


class Client:
    """A path is relative to the repository, or is the address of a page of the forge. For one thread at a time."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._http = GitHub(
            location.token,
            base_url=location.api,
            user_agent="swamr",
            timeout=_TIMEOUT_SECONDS,
            auto_retry=False,
            follow_redirects=False,
            event_hooks={"response": [_count_retry_after]},
            http_cache=False,  # A request that goes through githubkit's cache loses its timeout.
        )
        self._tagged: dict[str, httpx.Response] = {}
        """The last reply from each address, if it had an ETag."""
        try:
            with self._http:  # This reads the environment, and sends nothing.
                pass
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            names = "SSL_CERT_FILE" if isinstance(error, OSError) else "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY"
            raise SwamrError(
                f"swamr cannot connect to {location.host} ({self._quoted(str(error))}); check {names}"
            ) from None

    @contextmanager
    def connection(self) -> Iterator[None]:
        """The requests in this block share one."""
        with self._http:
            yield

    def call(self, model: type[Model], method: str, path: str, **fields: object) -> Model:
        with self._explained(method, path):
            return model.model_validate(self._send(method, self._url(path), fields).json())

    def each(self, model: type[Model], path: str, inside: str = "", **query: str) -> Iterator[Model]:
        """The entries of every page of a list, which may be `inside` an object."""
        size_name, size = _PAGE_SIZES[self._location.kind]
        params = first = query | {size_name: str(size)}
        seen, last = 0, None
        for number in range(1, _MOST_PAGES + 1):
            with self._explained("GET", path):
                reply = self._send("GET", f"{self._url(path)}?{urlencode(params)}")
                entries = (dict(reply.json()).get(inside) if inside else reply.json()) or []
                page = [model.model_validate(entry) for entry in entries]
                total = int(reply.headers.get("x-total-count", 0))
                # Only the query is taken, so the token goes to no address but the forge's.
                following = httpx.URL(reply.links.get("next", {}).get("url", "")).params
            if page == last:  # Some of Gitea's lists ignore the page's number.
                return
            yield from page
            seen, last = seen + len(page), page
            if following:
                params = dict(following)
            # Gitea gives some lists no Link header, and some of those no total. On GitHub, a full page may keep its
            # ETag when another is added after it.
            elif page and (len(page) >= size or seen < total):
                params = first | {"page": str(number + 1)}
            else:
                return
        raise ForgeError(f"{self._location.host} lists more than {seen:,} entries at {path}, which is swamr's limit")

    def tail(self, path: str) -> str:
        """The end of a text of any size, or nothing. A firewall that bars its storage must not hold up the rest."""
        end = b""
        with (
            suppress(httpx.HTTPError, httpx.InvalidURL),
            self._http.get_sync_client() as client,
            client.stream("GET", self._url(path), follow_redirects=True) as reply,
        ):
            is_text = reply.is_success and "html" not in reply.headers.get("content-type", "")  # Not a login page.
            for chunk in reply.iter_bytes() if is_text else ():
                end = (end + chunk)[-_TAIL_BYTES:]
            # Later, a long line may be cut in the middle of the token.
            return self._location.redact(end.decode("utf-8-sig", errors="replace"))
        return ""

    def graphql(self, query: str, **variables: str) -> None:
        with self._explained("POST", "graphql"):
            self._http.graphql(query, variables)

    def _send(self, method: str, url: str, fields: dict[str, object] | None = None) -> httpx.Response:
        known = self._tagged.get(url) if method == "GET" else None
        headers = {"If-None-Match": known.headers["etag"]} if known else {}
        address = url
        # A renamed repository redirects. httpx would follow Gitea's 301 by turning a POST into a GET.
        for _ in range(_MOST_REDIRECTS):
            reply = self._http.request(method, address, json=fields or None, headers=headers).raw_response
            if not reply.next_request:
                break
            if not (address := str(reply.next_request.url)).startswith(str(self._http.config.base_url)):
                elsewhere = self._quoted(address.partition("?")[0])
                raise ForgeError(f"{self._location.host} redirects to {elsewhere}; check url under [forge]")
        if known and reply.status_code == 304:
            return known
        if method == "GET" and reply.is_success and "etag" in reply.headers:
            self._tagged[url] = reply
        return reply

    def _url(self, path: str) -> str:
        is_page = path.startswith(f"{self._location.url}/")
        return path if is_page else f"/repos/{self._location.repository}/{path}".rstrip("/")

    def _quoted(self, words: str) -> str:
        """A server's words, made fit for a message."""
        return "".join(filter(str.isprintable, headline(self._location.redact(words))))

    @contextmanager
    def _explained(self, method: str, path: str) -> Iterator[None]:
        host = self._location.host
        try:
            yield
        except RateLimitExceeded as error:
            # The limit's end is past by a clock that is fast, and a wait of 0 is what a lost race to push has.
            seconds = min(max(error.retry_after.total_seconds(), 1), _LONGEST_LIMIT_SECONDS)
            raise UnavailableError(f"{host} limits the rate of requests", seconds) from None
        except RequestFailed as error:
            raise self._refusal(error.response.raw_response, f"{method} {self._url(path)}") from None
        except (RequestError, httpx.HTTPError) as error:
            cause = error.exc if isinstance(error, RequestError) else error
            why = self._quoted(str(cause)) or type(cause).__name__
            raise UnavailableError(f"{host} cannot be reached: {why}") from None
        except GraphQLFailed as error:
            messages = "; ".join(each.message for each in error.response.errors or ())
            raise ForgeError(f"{host} refused: {self._quoted(messages)}") from None
        except (ValueError, TypeError, OverflowError, httpx.InvalidURL):
            raise UnavailableError(
                f"{host} answered {method} {self._url(path)} as no {self._location.kind} server does; "
                "check kind and url under [forge]"
            ) from None

    def _refusal(self, reply: httpx.Response, request: str) -> ForgeError:
        location, status, said = self._location, reply.status_code, reply.reason_phrase
        with suppress(ValueError):
            said = _reasons(reply.json()) or said
        said = self._quoted(said)
        if status == 401:
            return TokenError(f"{location.host} rejects the token ({said}); put a new one in {location.token_name}")
        if status == 429 or (status == 403 and "rate limit" in said):
            return UnavailableError(f"{location.host} limits the rate of requests", 60)
        if status >= 500 or status == 408:
            return UnavailableError(f"{location.host} is out of order ({status} {said})")
        fix = f"; check that the token in {location.token_name} may write to {location.repository}"
        return ForgeError(f"{location.host} refused {request} ({status} {said}){fix * (status in (403, 404))}", status)


def _reasons(body: object) -> str:
    """The words of a refusal. GitHub gives some as only a field and a code, and a proxy may send any JSON."""
    match body:
        case {"message": str(message), "errors": list(errors)}:
            return ": ".join(filter(None, [message, *map(_reasons, errors)]))
        case {"message": str(message)} | str(message):
            return message
        case {"field": str(name), "code": str(code)}:
            return f"{name} {code}"
    return ""


def _count_retry_after(reply: httpx.Response) -> None:
    """A proxy may give a date, and githubkit reads only seconds."""
    with suppress(KeyError, ValueError):
        end = parsedate_to_datetime(reply.headers["retry-after"])
        reply.headers["retry-after"] = str(round(end.timestamp() - time.time()))
