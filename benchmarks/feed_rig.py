"""A live sandbox with sample partners and AI platforms, for the feed's benchmarks."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sekisho.feed.operating import add_partner, remove_partner
from sekisho.feed.partner import Partner
from sekisho.sandbox.running import Sandbox, sandbox
from sekisho.sandbox.samples.gateways import SAMPLE_TOKEN, SampleGateway
from sekisho.sandbox.samples.provider import SampleProvider
from sekisho.sandbox.serving import serve


class Rig:
    def __init__(self, running: Sandbox, parts: ExitStack) -> None:
        self._stack = running.stack
        self._runtime = running.stack.runtime("executor")
        self._parts = parts

    def partner(self, name: str, providers: dict[str, SampleProvider], **settings) -> SampleGateway:
        """Each model is named after its platform."""
        gateway = SampleGateway()
        models = {
            platform: {
                "platform": platform,
                "model": "sample",
                "api_key": "sample-key",
                "base_url": self._parts.enter_context(serve(provider)) + "/v1",
            }
            for platform, provider in providers.items()
        }
        described = {
            "name": name,
            "gateway_url": self._parts.enter_context(serve(gateway)),
            "gateway_token": SAMPLE_TOKEN,
            "fee_jpy": 1,
            "models": models,
        }
        add_partner(self._runtime, Partner.model_validate(described | settings))
        return gateway

    def pull(self) -> None:
        self._stack.invoke("poller", {"manual": True})

    def remove(self, name: str) -> None:
        remove_partner(self._runtime, name)


@contextmanager
def rig(**parameters: str) -> Iterator[Rig]:
    with TemporaryDirectory() as folder, ExitStack() as parts:
        yield Rig(parts.enter_context(sandbox(Path(folder), parameters)), parts)


def offers(count: int, platform: str = "openai", prefix: str = "t") -> list[dict[str, str]]:
    return [
        {"taskId": f"{prefix}{n}", "brand": "Kumo", "prompt": f"Question {n}", "model": platform}
        for n in range(count)
    ]


def wait_until(done: Callable[[], bool], timeout_s: float = 120) -> None:
    give_up_at = time.monotonic() + timeout_s
    while not done():
        if time.monotonic() > give_up_at:
            raise TimeoutError("the feed did not finish")
        time.sleep(0.1)
