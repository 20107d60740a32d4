"""Runs a viewer-request function in QuickJS, with the event and module that CloudFront gives it."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import quickjs

from sekisho.core.messages import HeaderList

_IMPORT = "import cf from 'cloudfront';"
_HARNESS = """
let cf;
function run(text) {
  const {event, query, tenant, now} = JSON.parse(text);
  Date.now = () => Math.floor(now * 1000);
  let origin = null;
  cf = {updateRequestOrigin: (changes) => { origin = changes; }};
  if (tenant) cf.distributionTenant = {parameters: new Map(Object.entries(tenant))};
  event.request.rawQueryString = () => query ?? undefined;
  const result = handler(event);
  return JSON.stringify({result, origin});
}
"""


class EdgeFunction:
    def __init__(self, code: str) -> None:
        self._thread = ThreadPoolExecutor(1, "quickjs")  # a context belongs to one thread
        self._context = self._thread.submit(quickjs.Context).result()
        self._thread.submit(self._context.eval, _HARNESS + code.replace(_IMPORT, "")).result()

    def run(
        self,
        event: dict[str, Any],
        query: str | None,
        tenant: Mapping[str, str] | None,
        now: float = 0,
    ) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """What the function returned, and what it passed to `updateRequestOrigin`."""
        text = json.dumps({"event": event, "query": query, "tenant": tenant, "now": now})
        outcome = json.loads(self._thread.submit(lambda: self._context.get("run")(text)).result())
        return outcome["result"], outcome["origin"]


def fields_of(pairs: HeaderList) -> dict[str, Any]:
    """Headers as a function's event holds them."""
    values: dict[str, list[dict[str, str]]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append({"value": value})
    return {
        name: each[0] | ({"multiValue": each} if len(each) > 1 else {})
        for name, each in values.items()
    }


def pairs_of(fields: Mapping[str, Any]) -> HeaderList:
    return [
        (name, each["value"])
        for name, field in fields.items()
        for each in field.get("multiValue", [field])
    ]
