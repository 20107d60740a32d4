"""A live sandbox with sample partners and AI platforms, for the feed's benchmarks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sekisho.feed.operating import add_partner, remove_partner
from sekisho.feed.partner import Partner
from sekisho.sandbox.running import Sandbox, sandbox
from sekisho.sandbox.samples.gateways import SAMPLE_TOKEN, SampleGateway
from sekisho.sandbox.samples.provider import SampleProvider
from sekisho.sandbox.serving import serve
from tests.support.waiting import eventually

wait_until = partial(eventually, timeout_s=120)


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
