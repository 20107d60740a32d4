"""Third-party secrets, as encrypted Parameter Store values under the stack's own path."""

from sekisho.core.aws import AwsError, Client, call
from sekisho.core.clock import Clock
from sekisho.core.errors import Invalid

MAX_SECRET_BYTES = 8192
_CACHE_S = 60  # an account's reads share 40 calls a second


class Vault:
    def __init__(self, client: Client, root: str, clock: Clock) -> None:
        self._client = client
        self._root = root
        self._clock = clock
        self._cached: dict[str, tuple[float, str]] = {}

    def get(self, name: str) -> str | None:
        """The secret, at most a minute old. A missing one is looked for again each time."""
        expires, value = self._cached.get(name, (0, ""))
        if self._clock.time() < expires:
            return value
        if not (reply := self._call("get_parameter", name, WithDecryption=True)):
            return None
        value = reply["Parameter"]["Value"]
        self._cached[name] = (self._clock.time() + _CACHE_S, value)
        return value

    def put(self, name: str, value: str) -> None:
        if not 0 < len(value.encode()) <= MAX_SECRET_BYTES:
            raise Invalid(f"the secret {name} must be 1 to {MAX_SECRET_BYTES} bytes long")
        self._call(
            "put_parameter",
            name,
            Value=value,
            Type="SecureString",
            Tier="Intelligent-Tiering",
            Overwrite=True,
        )
        self._cached.pop(name, None)

    def delete(self, name: str) -> None:
        self._call("delete_parameter", name)
        self._cached.pop(name, None)

    def _call(self, operation: str, name: str, **request: object) -> dict[str, dict[str, str]]:
        try:
            return dict(call(self._client, operation, Name=f"{self._root}/{name}", **request))
        except AwsError as error:
            if error.code == "ParameterNotFound":
                return {}
            raise
