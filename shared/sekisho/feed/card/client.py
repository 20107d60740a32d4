"""The executor's side: asking the card function for a link."""

from functools import cached_property

from sekisho.core import jsontext
from sekisho.core.aws import AwsError, Client, aws_errors
from sekisho.core.runtime import Runtime
from sekisho.feed.card.cards import card_of
from sekisho.feed.providers.answers import Answer, Question

_WAIT_S = 18  # and 2 s to connect


class Cards:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def link(self, name: str, question: Question, answer: Answer) -> str | None:
        """Within 20 s. None if the card could not be drawn: the answer is good without it."""
        try:
            with aws_errors():
                reply = self._lambda.invoke(
                    FunctionName=self._runtime.settings.text("CARD_FUNCTION"),
                    Payload=jsontext.dumps(card_of(name, question, answer)),
                )
                payload = reply["Payload"].read()
        except AwsError as error:
            cause = str(error)
        else:
            if not reply.get("FunctionError"):
                return str(jsontext.loads(payload)["url"])
            cause = "the card function failed; its own log says why"
        self._runtime.telemetry.warning("no card", card=name, cause=cause)
        self._runtime.telemetry.count("CardsNotDrawn")
        return None

    @cached_property
    def _lambda(self) -> Client:
        once = {"mode": "standard", "total_max_attempts": 1}
        return self._runtime.aws.custom("lambda", read_timeout=_WAIT_S, retries=once)
