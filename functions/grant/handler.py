"""Adds one grant. Whoever may invoke this can do nothing else to the grants."""

from sekisho.core.clock import Deadline
from sekisho.core.entry import Event, Handler, entry_point
from sekisho.core.runtime import Runtime
from sekisho.insights.grants import Grants


def connect(runtime: Runtime) -> Handler:
    grants = Grants(runtime)

    def handle(event: Event, _deadline: Deadline) -> dict[str, object]:
        added = grants.grant(event["tenant"], event["scopes"])
        return {"tenant": event["tenant"], "granted": added.scopes, "has_url": added.tenant_has_url}

    return handle


handler = entry_point(connect)
