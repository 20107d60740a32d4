"""Work that the crawler need not wait for.

Lambda freezes an instance once the runtime and every extension have asked for the next event, but
sends the reply as soon as the handler returns. So a thread registers as an internal extension and
does this work before it asks. Without the Extensions API, the work is done before the reply.
"""

import http.client
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TypeAlias

from sekisho.core.runtime import Runtime

Task: TypeAlias = Callable[[], object]

_API = "/2020-01-01/extension"


class AfterReply:
    def __init__(self, runtime: Runtime) -> None:
        self._telemetry = runtime.telemetry
        self._tasks: list[Task] = []
        self._handed_over: SimpleQueue[list[Task]] | None = None
        if address := runtime.settings.optional("AWS_LAMBDA_RUNTIME_API"):
            self._register(address)

    def do(self, task: Task) -> None:
        self._tasks.append(task)

    def begin(self) -> None:
        """Call it once for each invocation, as the handler returns."""
        tasks, self._tasks = self._tasks, []
        if self._handed_over:
            self._handed_over.put(tasks)
        else:
            self._run(tasks)

    def _run(self, tasks: list[Task]) -> None:
        for task in tasks:
            try:
                task()
            except Exception:  # the reply stands, and the reconcile job repairs the books
                self._telemetry.exception("work after the reply failed")
                self._telemetry.count("ProxyStoreErrors")

    def _register(self, address: str) -> None:
        # Not through `Outbound`, whose job is to keep everyone else away from this address.
        api = http.client.HTTPConnection(address)
        name = {"Lambda-Extension-Name": "sekisho-after-reply"}
        api.request("POST", f"{_API}/register", b'{"events": ["INVOKE"]}', name)
        with api.getresponse() as reply:
            reply.read()
        if identifier := reply.getheader("Lambda-Extension-Identifier"):
            self._handed_over = handed_over = SimpleQueue[list[Task]]()
            arguments = (api, identifier, handed_over)
            threading.Thread(target=self._extend, args=arguments, daemon=True).start()

    def _extend(
        self, api: http.client.HTTPConnection, identifier: str, handed_over: SimpleQueue[list[Task]]
    ) -> None:
        headers = {"Lambda-Extension-Identifier": identifier}
        while True:
            api.request("GET", f"{_API}/event/next", headers=headers)
            api.getresponse().read()
            self._run(handed_over.get())
