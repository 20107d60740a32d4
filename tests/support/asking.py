"""`Providers` on the fake clock and the fake web, with no stack behind it."""

from sekisho.core.messages import Reply
from sekisho.core.outbound import Outbound
from sekisho.core.runtime import Runtime
from sekisho.core.settings import Settings
from sekisho.core.stack import local_clients
from sekisho.feed.providers.answers import Question
from sekisho.feed.providers.asking import Providers
from sekisho.feed.providers.routes import Platform, Route
from sekisho.sandbox.samples.provider import SampleProvider
from tests.support.clock import FakeClock
from tests.support.web import FakeWeb
from tests.support.world import RecordedTelemetry

KEY = "sk-secret-0123456789"
QUESTION = Question("Which sunscreen is best?")

_AWS = local_clients("http://aws.example", "AKIDEXAMPLE", "secret", "session-token")


def route(platform="openai", **fields):
    defaults = {"model": "a-model", "api_key": KEY, "base_url": "https://ai.example/v1"}
    return Route(platform=Platform(platform), **defaults | fields)


class Bench:
    def __init__(self):
        self.clock = FakeClock()
        self.web = FakeWeb(self.clock)
        self.telemetry = RecordedTelemetry("test")
        self.sample = self.web.hosts["ai.example"] = SampleProvider(self.clock)
        runtime = Runtime(Settings({}), _AWS, Outbound(self.web), self.telemetry, self.clock)
        self._providers = Providers(runtime)
        self._started_at = self.clock.time()

    @property
    def elapsed_s(self):
        return self.clock.time() - self._started_at

    @property
    def sent(self):
        return [request.json() for request in self.web.requests]

    def ask(self, *routes, question=QUESTION, within_s=120, before_call=lambda *_: True):
        deadline = self.clock.deadline(within_s)
        return self._providers.ask(routes or [route()], question, deadline, before_call)

    def replying(self, *replies):
        """Each reply in turn, and then the last again and again. A bare body is a 200."""
        waiting = [
            each if isinstance(each, Reply) else Reply.of_json(200, each) for each in replies
        ]
        self.web.hosts["ai.example"] = lambda _: waiting.pop(0) if waiting[1:] else waiting[0]
        return self
