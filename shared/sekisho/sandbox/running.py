"""A whole sandbox: the emulator, the deployed template and the two ways in."""

import fcntl
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sekisho.core.errors import Conflict, Invalid
from sekisho.core.stack import LOCAL_FILE, Stack, local_clients
from sekisho.sandbox.deploy import deploy
from sekisho.sandbox.edge.cloudfront import Edge
from sekisho.sandbox.emulator import emulator
from sekisho.sandbox.gateway import Gateway, ProxyGateway
from sekisho.sandbox.serving import App, serve

STACK_NAME = "sekisho-local"


@dataclass(frozen=True)
class Sandbox:
    directory: Path
    stack: Stack
    api_url: str
    edge_url: str
    aws_endpoint_url: str

    def described(self) -> dict[str, str]:
        return {
            "api_url": self.api_url,
            "edge_url": self.edge_url,
            "aws_endpoint_url": self.aws_endpoint_url,
            "stack_name": self.stack.name,
            "operator_token": self.stack.operator_token,
        }


@contextmanager
def sandbox(directory: Path, parameters: Mapping[str, str] | None = None) -> Iterator[Sandbox]:
    """Run an empty stack until the block ends. `parameters` are the template's."""
    with ExitStack() as parts:
        parts.enter_context(_reserved(directory))
        endpoint_url = parts.enter_context(emulator(directory / "emulator.log"))
        stack = Stack(STACK_NAME, local_clients(endpoint_url), is_local=True)
        # The template needs both addresses, and what answers at them needs the deployed template.
        apps: dict[str, App] = {}
        api_url = parts.enter_context(serve(lambda request: apps["api"](request)))
        edge_url = parts.enter_context(serve(lambda request: apps["edge"](request)))
        local = {"AllowLoopback": "true", "PublicApiUrl": api_url, "PublicEdgeUrl": edge_url}
        deploy(stack.aws, stack.name, {**local, **(parameters or {})})
        apps["api"] = Gateway(endpoint_url, stack.outputs["ApiId"])
        proxy = ProxyGateway(endpoint_url, stack.outputs["ProxyApiId"])
        runtime = stack.runtime("proxy")
        _ = runtime.calendar  # refuses a misspelt time zone, which the template's pattern lets by
        apps["edge"] = Edge(runtime, proxy)

        running = Sandbox(directory, stack, api_url, edge_url, endpoint_url)
        _announce(running)
        yield running


@contextmanager
def _reserved(directory: Path) -> Iterator[None]:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = (directory / "sandbox.lock").open("w")
    except OSError as error:
        raise Invalid(f"cannot use {directory} as a folder: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"a sandbox is already running in {directory}") from None
        (directory / LOCAL_FILE).unlink(missing_ok=True)
        try:
            yield
        finally:
            (directory / LOCAL_FILE).unlink(missing_ok=True)


def _announce(running: Sandbox) -> None:
    """The file appears whole, since others wait for it, and only its owner may read the token."""
    draft = running.directory / f"{LOCAL_FILE}.new"
    draft.touch(0o600)
    draft.write_text(json.dumps(running.described(), indent=2) + "\n")
    draft.replace(running.directory / LOCAL_FILE)
