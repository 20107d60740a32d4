"""Takes notices off the queue, and serves each site's in a thread of its own."""

from typing import Any

import msgspec

from sekisho.core.clock import Deadline
from sekisho.core.entry import Event
from sekisho.core.queue import Received, received, redeliver
from sekisho.core.runtime import Runtime
from sekisho.crawl.announcing import Notice
from sekisho.crawl.webhooks.dispatch import Dispatch
from sekisho.crawl.webhooks.sender import Sender


class Worker:
    def __init__(self, runtime: Runtime) -> None:
        self._sender = Sender(runtime)
        self._runtime = runtime

    def handle(self, event: Event, deadline: Deadline) -> dict[str, Any]:
        by_site: dict[str, list[tuple[Received, Notice]]] = {}
        failed = []
        for message in received(event):
            try:
                notice = msgspec.json.decode(message.body, type=Notice)
                by_site.setdefault(notice.site_id, []).append((message, notice))
            except msgspec.DecodeError:
                self._runtime.telemetry.warning("unreadable notice", message_id=message.id)
                failed.append(message)

        def serve(site_id: str) -> list[Received]:
            try:
                notices = [notice for _, notice in by_site[site_id]]
                Dispatch(self._runtime, self._sender, site_id).serve(notices, deadline)
            except Exception:
                self._runtime.telemetry.exception("could not serve notices", site_id=site_id)
                return [message for message, _ in by_site[site_id]]
            return []

        with self._runtime.threads(len(by_site) or 1) as threads:
            failed += [message for left in threads.map(serve, by_site) for message in left]
        return redeliver(failed)
