"""What the operator does to a stack's insights service."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from sekisho.core.runtime import Runtime
from sekisho.core.stack import Stack
from sekisho.insights.grants import Grants, parse_name, parse_scopes
from sekisho.insights.sources.credentials import Credential


class Administration:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack

    @cached_property
    def grants(self) -> Grants:
        return Grants(self._runtime)

    def store(self, credential: Credential) -> None:
        credential.store(self._runtime.vault)
        self.grants.note_new_credential()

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
