"""What each scene of the demo is given."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeVar

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sekisho.core.errors import Unavailable
from sekisho.sandbox.running import Sandbox
from sekisho.sandbox.serving import App, serve

Found = TypeVar("Found")


@dataclass(frozen=True)
class Choices:
    """Real services to use in place of the samples."""

    provider_url: str | None = None
    model: str | None = None
    provider_key: str | None = None
    origin: str | None = None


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
