"""From Lambda's calling convention to ours: an event and a deadline."""

import gc
import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

from sekisho.core.clock import Deadline
from sekisho.core.runtime import Runtime

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext

Event: TypeAlias = dict[str, Any]
Handler: TypeAlias = Callable[[Event, Deadline], Any]


def entry_point(connect: Callable[[Runtime], Handler]) -> Callable[[Event, "LambdaContext"], Any]:
    """The Lambda handler for `connect`, which runs once per execution environment."""

    @cache
    def connected() -> tuple[Runtime, Handler]:
        runtime = Runtime.real()
        return runtime, connect(runtime)

    def handler(event: Event, context: "LambdaContext") -> Any:
        runtime, handle = connected()
        return handle(event, runtime.clock.deadline(context.get_remaining_time_in_millis() / 1000))

    if "AWS_LAMBDA_RUNTIME_API" in os.environ:
        connected()  # during Lambda's init phase, the only time an extension can register
        gc.freeze()  # all that is loaded by now stays, so the collector need never scan it again
    return handler
