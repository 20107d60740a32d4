"""A secret that the stack generated for itself in Secrets Manager."""

from sekisho.core.aws import call
from sekisho.core.runtime import Runtime

_CACHE_S = 60


class StackSecret:
    def __init__(self, runtime: Runtime, setting: str) -> None:
        self._runtime = runtime
        self._setting = setting
        self._cached = (0.0, "")

    def value(self) -> str:
        """At most a minute old."""
        expires, value = self._cached
        if (now := self._runtime.clock.time()) >= expires:
            arn = self._runtime.settings.text(self._setting)
            reply = call(self._runtime.aws("secretsmanager"), "get_secret_value", SecretId=arn)
            value = reply["SecretString"]
            self._cached = (now + _CACHE_S, value)
        return value
