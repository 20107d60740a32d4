"""A sample AI provider. It speaks each platform's format, and its answers are made up."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from urllib.parse import urlsplit

import msgspec

from sekisho.core.clock import Clock
from sekisho.core.messages import Reply, Request
from sekisho.sandbox.samples.provider_replies import Draft, Ending
from sekisho.sandbox.samples.provider_requests import Api, api_at
from sekisho.sandbox.serving import HangUp


class Behaviour(Enum):
    ANSWER = auto()
    REFUSE = auto()
    EMPTY = auto()
    CUT_OFF = auto()
    FAIL = auto()
    THROTTLE = auto()
    NO_QUOTA = auto()
    STALL = auto()
    HANG_UP = auto()


_ENDINGS = {Behaviour.REFUSE: Ending.REFUSED, Behaviour.CUT_OFF: Ending.CUT_OFF}


@dataclass(frozen=True)
class Asked:
    model: str
    system: str
    prompt: str
    key: str
    at: float


class SampleProvider:
    """With an `api_key` it takes only that one. Otherwise it takes any, but wants one."""

    def __init__(self, clock: Clock | None = None, delay_s: float = 0, api_key: str = "") -> None:
        self.delay_s = delay_s
        self.stall_s = 600.0
        self.answers: dict[str, str] = {}
        self.asked: list[Asked] = []
        self.most_at_once = 0
        self._clock = clock or Clock()
        self._api_key = api_key
        self._scripts: dict[str | None, deque[Behaviour]] = defaultdict(deque)
        self._always: dict[str | None, Behaviour] = {}
        self._at_once = 0
        self._lock = threading.Lock()

    @property
    def prompts(self) -> list[str]:
        return [asked.prompt for asked in self.asked]

    def script(self, prompt: str | None, *behaviours: Behaviour) -> None:
        """Do each once, in order, when asked `prompt`. None stands for any prompt."""
        self._scripts[prompt].extend(behaviours)

    def always(self, prompt: str | None, behaviour: Behaviour) -> None:
        self._always[prompt] = behaviour

    def __call__(self, request: Request) -> Reply:
        path = urlsplit(request.url).path
        if request.method != "POST" or not (api := api_at(path)):
            return _error(404, "not_found_error", f"there is no {request.method} {path}")
        key = api.key(request)
        if (api.wants_key and not key) or (self._api_key and key != self._api_key):
            return _error(401, "invalid_api_key", f"Incorrect API key provided: {key}")
        try:
            model, system, prompt, searches = api.parse(request)
        except (msgspec.DecodeError, ValueError) as error:
            return _error(400, "invalid_request_error", str(error))
        with self._busy(Asked(model, system, prompt, key, self._clock.time())) as behaviour:
            self._clock.sleep(self.stall_s if behaviour is Behaviour.STALL else self.delay_s)
        text = self.answers.get(prompt, f"This is a sample answer, not a model's, to: {prompt}")
        draft = Draft(
            model,
            "" if behaviour is Behaviour.EMPTY else text,
            _ENDINGS.get(behaviour, Ending.FINISHED),
            searches,
            input_tokens=1 + len(system + prompt) // 4,
        )
        return _reply(behaviour, api, draft)

    @contextmanager
    def _busy(self, asked: Asked) -> Iterator[Behaviour]:
        with self._lock:
            self.asked.append(asked)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            script = self._scripts.get(asked.prompt) or self._scripts.get(None)
            usual = self._always.get(asked.prompt) or self._always.get(None, Behaviour.ANSWER)
            behaviour = script.popleft() if script else usual
        try:
            yield behaviour
        finally:
            with self._lock:
                self._at_once -= 1


def _reply(behaviour: Behaviour, api: Api, draft: Draft) -> Reply:
    match behaviour:
        case Behaviour.HANG_UP:
            raise HangUp
        case Behaviour.FAIL:
            return _error(500, "server_error", "The sample was told to fail.")
        case Behaviour.NO_QUOTA:
            return _error(429, "insufficient_quota", "The sample was told it has no credit.")
        case Behaviour.THROTTLE:
            reply = _error(429, "rate_limit_exceeded", "The sample was told to throttle.")
            reply.headers.append(("Retry-After", "1"))
            return reply
    return Reply.of_json(200, api.reply_body(draft))


def _error(status: int, code: str, message: str) -> Reply:
    return Reply.of_json(status, {"error": {"message": message, "type": code, "code": code}})
