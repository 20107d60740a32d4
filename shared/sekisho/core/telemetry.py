"""Structured logs and CloudWatch metrics.

Powertools is imported on first use: a request that has nothing to report does not pay for it.
"""

import sys
from functools import cached_property
from typing import TYPE_CHECKING

from sekisho.core import jsontext

if TYPE_CHECKING:
    from aws_lambda_powertools import Logger

NAMESPACE = "Sekisho"


class Telemetry:
    def __init__(self, stack_name: str) -> None:
        self._stack_name = stack_name

    def info(self, message: str, **fields: object) -> None:
        self._logger.info(message, extra={"detail": fields}, stacklevel=3)

    def warning(self, message: str, **fields: object) -> None:
        self._logger.warning(message, extra={"detail": fields}, stacklevel=3)

    def exception(self, message: str, **fields: object) -> None:
        """Log the exception being handled, with its traceback."""
        self._logger.exception(message, extra={"detail": fields}, stacklevel=3)

    def count(self, metric: str, value: int = 1, **dimensions: str) -> None:
        """Emit one value now. Every metric has the dimension `Stack` besides those given."""
        from aws_lambda_powertools.metrics import EphemeralMetrics

        metrics = EphemeralMetrics(namespace=NAMESPACE)
        for name, dimension in {"Stack": self._stack_name, **dimensions}.items():
            metrics.add_dimension(name, dimension)
        metrics.add_metric(metric, "Count", value)
        self.write_line(metrics.serialize_metric_set())

    def write_line(self, record: object) -> None:
        """Write one JSON line in one piece, so that threads cannot interleave within it."""
        sys.stdout.write(jsontext.dumps(record).decode() + "\n")
        sys.stdout.flush()

    @cached_property
    def _logger(self) -> "Logger":
        from aws_lambda_powertools import Logger

        return Logger(service="sekisho", stream=sys.stderr)
