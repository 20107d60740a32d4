"""What the operator does to a stack's insights service."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from sekisho.core.runtime import Runtime
from sekisho.core.stack import Stack
from sekisho.insights.grants import Grants, parse_name
from sekisho.insights.scopes import Scope, Source, parse_scopes
from sekisho.insights.sources.connections import Connections
from sekisho.insights.sources.credentials import Credential
from sekisho.insights.sources.exchange import Failure, Json, SourceError

_TO_LIST_S = 120


class Administration:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack

    @cached_property
    def grants(self) -> Grants:
        return Grants(self._runtime)

    def store(self, credential: Credential) -> None:
        credential.store(self._runtime.vault)
        self.grants.note_new_credential()

    def accounts(self) -> tuple[dict[Scope, Json], dict[Source, Failure]]:
        """What the stored credentials can see, and why a source could not be listed in full."""
        runtime = self._runtime
        found, failures = {}, {}
        with runtime.threads(1) as pool:
            sources = Connections(runtime, pool)
            for source in Source:
                try:
                    listed = sources.accounts(source, runtime.clock.deadline(_TO_LIST_S))
                    for account, profile in listed:
                        found[Scope(source, account)] = profile
                except SourceError as error:
                    failures[source] = error.failure
        return found, failures

    def issue_url(self, name: str) -> dict[str, str]:
        api_url = self._stack.outputs["ApiUrl"]
        key = self.grants.issue_key(name)
        return {
            "tenant": parse_name(name),
            "url": f"{api_url}/t/{key}/mcp",
            "bearer_url": f"{api_url}/mcp",
            "bearer_token": key,
        }

    def grant(self, name: str, scopes: Sequence[str]) -> dict[str, Any]:
        """Needs only the template's `GrantWriterPolicy`."""
        event = {"tenant": parse_name(name), "scopes": parse_scopes(scopes)}
        return dict(self._stack.invoke("grant", event))

    @cached_property
    def _runtime(self) -> Runtime:
        return self._stack.runtime("mcp")
