"""Every minute: look for proofs of domains, and provision their CloudFront tenants."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.jobs import scheduled
from sekisho.core.runtime import Runtime
from sekisho.crawl.onboarding.domains import Domains


def connect(runtime: Runtime) -> Handler:
    return scheduled(runtime, "domains", Domains(runtime).run)


handler = entry_point(connect)
