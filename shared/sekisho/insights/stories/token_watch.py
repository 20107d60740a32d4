"""How long the Meta token has left: when it ends, stories stop being saved."""

from sekisho.core.clock import Deadline
from sekisho.core.runtime import Runtime
from sekisho.insights.sources.credentials import MetaCredential
from sekisho.insights.sources.exchange import REFUSALS, Kind, SourceError
from sekisho.insights.sources.graph import Graph


def watch_token(runtime: Runtime, credential: MetaCredential, deadline: Deadline) -> None:
    """Reports the days left, if the token expires. Raises `SourceError` for a passing fault."""
    now = runtime.clock.now()
    try:
        expiry = Graph(runtime.http, credential, deadline).token_expiry()
    except SourceError as error:
        if error.failure.kind is Kind.TOKEN_EXPIRED:
            expiry = now
        elif error.failure.kind not in REFUSALS:
            raise
        elif credential.expires_on:
            expiry = credential.stated_expiry()
        else:
            advice = "Meta will not say when the token ends; add expires_on to its credentials file"
            runtime.telemetry.warning(advice, cause=str(error))
            expiry = now  # for all that we know, and silence would disarm the alarm
    if expiry:
        runtime.telemetry.count("MetaTokenDaysLeft", max((expiry - now).days, 0))
