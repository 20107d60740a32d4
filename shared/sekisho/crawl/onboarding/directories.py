"""Key directories: registered, proved, and fetched here so that no request waits for one."""

from msgspec.structs import replace

from sekisho.core.clock import Deadline
from sekisho.core.errors import Conflict, Invalid, NotFound
from sekisho.core.messages import Request
from sekisho.core.outbound import HttpError
from sekisho.core.runtime import Runtime
from sekisho.crawl.keys import ApiKey, Directory, KeyStatus
from sekisho.crawl.onboarding import proof
from sekisho.crawl.onboarding.addresses import origin_of, parse_directory_url
from sekisho.crawl.onboarding.companies import Companies
from sekisho.crawl.onboarding.key_sets import PUBLISHED_TEST_KEYS, read_key_set
from sekisho.crawl.onboarding.rounds import visit_due

_TIMEOUT_S = 5
_MAX_BYTES = 65_536
_HEADERS = {
    "Accept": "application/http-message-signatures-directory+json, application/json",
    "User-Agent": "Sekisho-Directories",
}


def challenge_for(key_id: str, directory: Directory) -> proof.Challenge:
    """Without a proof, a company could claim a rival's directory and have its crawls refused."""
    return proof.challenge(key_id, origin_of(directory.url))


class Directories:
    def __init__(self, runtime: Runtime) -> None:
        self._companies = Companies(runtime)
        self._sandboxed = runtime.settings.flag("ALLOW_LOOPBACK")
        self._runtime = runtime

    def register(self, key_id: str, typed_url: str, *, vouched_for: bool) -> ApiKey:
        """Store the directory and try it at once. Its `error` says what is still amiss."""
        url = parse_directory_url(typed_url, allow_loopback=self._sandboxed)

        def registered(key: ApiKey) -> ApiKey:
            kept = key.directory if key.directory and key.directory.url == url else None
            directory = kept or Directory(url=url)
            return replace(
                key,
                directory=replace(directory, proven=directory.proven or vouched_for),
                check_at=self._runtime.clock.now(),
            )

        return self.refresh(self._companies.change(key_id, registered))

    def remove(self, key_id: str) -> ApiKey:
        return self._companies.change(
            key_id, lambda key: replace(key, directory=None, check_at=None)
        )

    def refresh(self, key: ApiKey) -> ApiKey:
        if not key.directory:
            raise NotFound("the key has no directory")
        checked = self._checked(key.id, key.directory)

        def stored(current: ApiKey) -> ApiKey:
            if current.directory != key.directory or not current.check_at:
                return current  # it was changed or revoked while we fetched
            return replace(current, directory=checked, check_at=self._runtime.clock.now())

        try:
            return self._companies.keys.change(key.id, stored)
        except Conflict as taken:
            checked = replace(key.directory, error=str(taken))
            return self._companies.keys.change(key.id, stored)

    def refresh_all(self, deadline: Deadline) -> dict[str, int]:
        def visit(key: ApiKey) -> str:
            directory = self.refresh(key).directory
            return "failed" if directory and directory.error else "refreshed"

        statuses = (KeyStatus.ACTIVE, KeyStatus.PENDING)
        due = self._companies.keys.due(self._runtime.clock.now(), statuses)
        return visit_due(self._runtime, due, visit, deadline, at_once=16)

    def _checked(self, key_id: str, directory: Directory) -> Directory:
        """A failed fetch keeps the keys that we have. A good one revokes any that it lacks."""
        if not directory.proven:
            finding = proof.look_for(self._runtime, challenge_for(key_id, directory))
            if not finding.method:
                return replace(directory, error=finding.detail)
        try:
            keys = self._fetch(directory.url)
        except (HttpError, Invalid) as error:
            return replace(directory, proven=True, error=str(error))
        return Directory(
            url=directory.url,
            proven=True,
            public_keys=keys,
            fetched_at=self._runtime.clock.now(),
            error="" if keys else "the directory lists no usable Ed25519 or RSA public key",
        )

    def _fetch(self, url: str) -> dict[str, dict[str, str]]:
        request = Request("GET", url, _HEADERS)
        reply = self._runtime.http.send(request, timeout_s=_TIMEOUT_S, max_bytes=_MAX_BYTES)
        if reply.status != 200:
            raise Invalid(f"the directory answered {reply.status}, not 200")
        refused = () if self._sandboxed else PUBLISHED_TEST_KEYS
        keys = read_key_set(reply.body, self._runtime.clock.time())
        return {thumbprint: key for thumbprint, key in keys.items() if thumbprint not in refused}
