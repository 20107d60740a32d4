"""One request from a browser: who sent it, what they typed, and the ways to answer."""

import re
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import QueryParams

from sekisho.api.callers import Caller, Callers
from sekisho.api.dashboard import rendering
from sekisho.api.dashboard.sessions import Sessions
from sekisho.api.dashboard.words import LANGUAGES, Words, preferred_language
from sekisho.api.problems import Problem
from sekisho.core.calendar import month_of
from sekisho.core.ids import digest, new_token
from sekisho.core.runtime import Runtime

# The prefix keeps a neighbouring host from planting a cookie whose CSRF token it knows.
SESSION_COOKIE = "__Host-session"
_LANGUAGE_COOKIE = "language"
_YEAR_S = 365 * 86_400


class Visit:
    """A form posts to its page's path plus a verb, as `/sites/ID/prices/save` does."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.runtime: Runtime = request.app.state.runtime
        self.callers: Callers = request.app.state.callers
        self.posted = request.method == "POST"
        path = quote(request.scope["path"].strip("/"), safe="/:")
        self.here = "/" + (path.rpartition("/")[0] if self.posted else path)
        self.query = {
            name: value
            for name, value in request.query_params.items()
            if value and name not in ("lang", "done")
        }
        self.words = Words(self._language(), self.runtime.calendar)
        self.cookie = request.cookies.get(SESSION_COOKIE, "")
        self.caller: Caller | None = None
        self.form = QueryParams()
        self.form_page: Callable[[], Response] | None = None
        self.problem: Problem | None = None

    @property
    def csrf_token(self) -> str:
        """A visitor who is not signed in gets a cookie too, so that their forms are guarded."""
        self.cookie = self.cookie or new_token("out")
        return digest(f"csrf {self.cookie}")

    @property
    def by_operator(self) -> bool:
        return bool(self.caller and self.caller.is_operator)

    @property
    def today(self) -> date:
        return self.runtime.calendar.day(self.runtime.clock.now())

    @property
    def this_month(self) -> str:
        return month_of(self.today)

    def sign_in(self, token: str) -> None:
        self.sign_out()
        self.cookie = Sessions(self.runtime).open(token)
        self.caller = self.callers.identify(token)

    def carry_on_with(self, token: str) -> None:
        """Sign in with a token that was just made, unless the operator made it for another."""
        if not self.by_operator:
            self.sign_in(token)

    def sign_out(self) -> None:
        Sessions(self.runtime).close(self.cookie)
        self.cookie, self.caller = new_token("out"), None

    def if_refused(self, page: Callable[..., Response], *arguments: Any) -> None:
        """Name the page that shows this form again, with the reason and what was typed."""
        self.form_page = partial(page, self, *arguments)

    def filled(self, *names: str) -> dict[str, str]:
        """Those of the fields that were not left empty."""
        return {name: self.form[name] for name in names if self.form.get(name, "").strip()}

    def listed(self, name: str) -> list[str]:
        """What was typed between the commas of a field."""
        return [each for each in re.split("[,、，]", self.form.get(name, "")) if each.strip()]

    def link(self, path: str = "", /, **changes: object) -> str:
        """To `path`, or to this page, with this page's query. None leaves a parameter out."""
        query = {name: value for name, value in (self.query | changes).items() if value}
        return (path or self.here) + (f"?{urlencode(query)}" if query else "")

    def page(self, template: str, **values: Any) -> Response:
        html = rendering.render(template, self.words, visit=self, **values)
        return self.reply(HTMLResponse(html, self.problem.status if self.problem else 200))

    def done(self, notice: str, **changes: object) -> Response:
        """Back to the form's page, where reloading does nothing twice."""
        return self.go(self.link(done=notice, **changes))

    def go(self, target: str) -> Response:
        return self.reply(RedirectResponse(target, 303))

    def reply(self, response: Response) -> Response:
        response.headers.update(rendering.PAGE_HEADERS)
        remember = partial(response.set_cookie, secure=True, httponly=True, samesite="lax")
        if self.cookie != self.request.cookies.get(SESSION_COOKIE, ""):
            remember(SESSION_COOKIE, self.cookie)
        if "lang" in self.request.query_params:
            remember(_LANGUAGE_COOKIE, self.words.language, max_age=_YEAR_S)
        return response

    def _language(self) -> str:
        request = self.request
        chosen = request.query_params.get("lang") or request.cookies.get(_LANGUAGE_COOKIE, "")
        if chosen in LANGUAGES:
            return chosen
        return preferred_language(request.headers.get("Accept-Language", ""))
