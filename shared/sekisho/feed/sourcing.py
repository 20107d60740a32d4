"""Where an answer comes from: the partner's cache, or a platform under its rate limit."""

import msgspec
from msgspec.structs import replace

from sekisho.core import jsontext
from sekisho.core.clock import Deadline
from sekisho.core.ids import digest
from sekisho.core.items import Key
from sekisho.core.runtime import Runtime
from sekisho.feed.bounds import requests_per_minute
from sekisho.feed.offers import Order
from sekisho.feed.operator_keys import OperatorKeys
from sekisho.feed.partner import Partner
from sekisho.feed.providers.answers import Answer, Failure, Usage
from sekisho.feed.providers.asking import Providers
from sekisho.feed.providers.routes import Platform, Route
from sekisho.feed.rate_limits import RateLimiter, platform_rate
from sekisho.feed.texts import Texts


class Sourcing:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._texts = Texts(runtime)
        self._providers = Providers(runtime)
        self._limiter = RateLimiter(runtime)
        self._keys = OperatorKeys(runtime)

    def wait_for_turn(self, platform: Platform, deadline: Deadline) -> bool:
        rate = platform_rate(platform, requests_per_minute(self._runtime.settings, platform))
        return self._limiter.wait(rate, deadline)

    def routes_for(self, order: Order) -> list[Route]:
        return [self._with_operator_settings(route) for route in order.model.routes]

    def ask(self, routes: list[Route], order: Order, deadline: Deadline) -> Answer | Failure:
        """The caller has waited for the first request's turn. Each later one waits for its own."""
        turn_held_for = [routes[0].platform]

        def before_call(platform: Platform, start_by: Deadline) -> bool:
            if platform in turn_held_for:
                turn_held_for.clear()
                return True
            return self.wait_for_turn(platform, start_by)

        return self._providers.ask(routes, order.question, deadline, before_call)

    def recall(self, partner: Partner, order: Order) -> Answer | None:
        """An earlier answer to the very same question. It used no tokens this time."""
        text = self._texts.get(_cache_key(partner, order)) if partner.cache_hours else None
        if text is None:
            return None
        return replace(msgspec.json.decode(text, type=Answer), usage=Usage(), cost_micro_usd=0)

    def remember(self, partner: Partner, order: Order, answer: Answer) -> None:
        """A fallback's answer is not kept: the next task should try the model that it names."""
        if partner.cache_hours and not answer.route_index:
            until = int(self._runtime.clock.time()) + partner.cache_hours * 3600
            self._texts.put(_cache_key(partner, order), jsontext.dumps(answer), until=until)

    def _with_operator_settings(self, route: Route) -> Route:
        may_ground = self._runtime.settings.flag("GEMINI_GROUNDING")
        if route.platform is Platform.GEMINI and not may_ground:
            route = replace(route, web_search=False)
        return route if route.api_key else replace(route, api_key=self._keys.for_route(route))


def _cache_key(partner: Partner, order: Order) -> Key:
    asked = [partner.cache_hours, replace(order.model.route, api_key=""), order.question]
    return Key(f"cache_{partner.name}_{digest(jsontext.canonical(asked))}")
