"""What each scene of the demo is given."""

import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeVar

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sekisho.core.errors import Invalid, Unavailable
from sekisho.sandbox.running import Sandbox
from sekisho.sandbox.serving import App, serve

Found = TypeVar("Found")

_URL = re.compile(r"\s*https?://[^/?#\s]", re.IGNORECASE)


@dataclass(frozen=True)
class Choices:
    """The demo's options. Each URL is a real service, to use in place of its sample."""

    keep: bool = False
    provider_url: str | None = None
    model: str | None = None
    provider_key: str | None = None
    origin: str | None = None

    def __post_init__(self) -> None:
        if bool(self.provider_url) != bool(self.model):
            raise Invalid("--provider-url and --model go together")
        for option, url in (("--provider-url", self.provider_url), ("--origin", self.origin)):
            if url and not _URL.match(url):
                raise Invalid(f"{option} takes a URL that begins with http:// or https://")


@dataclass(frozen=True)
class Stage:
    sandbox: Sandbox
    choices: Choices
    console: Console
    parts: ExitStack

    def serve(self, sample: App) -> str:
        """Run a sample service for as long as the sandbox runs, and give its URL."""
        return self.parts.enter_context(serve(sample))

    def heading(self, text: str) -> None:
        self.console.print(Text(f"\n{text}", style="bold"))

    def say(self, text: str) -> None:
        self.console.print(Text(f"  {text}"), soft_wrap=True)

    def invite(self, text: str) -> None:
        """Say something to try, unless the sandbox will be gone before anyone could."""
        if self.choices.keep:
            self.say(text)

    def table(self, columns: list[str], rows: list[list[object]]) -> None:
        table = Table(*columns, box=None, header_style="dim", padding=(0, 0, 0, 2))
        for row in rows:
            table.add_row(*(Text(str(cell)) for cell in row))
        self.console.print(table)

    def wait_for(
        self, what: str, probe: Callable[[], Found | None], timeout_s: float = 60
    ) -> Found:
        """The first true value that `probe` returns."""
        give_up_at = time.monotonic() + timeout_s
        while not (found := probe()):
            if time.monotonic() > give_up_at:
                raise Unavailable(f"gave up waiting for {what} after {timeout_s:.0f} s")
            time.sleep(0.1)
        return found
