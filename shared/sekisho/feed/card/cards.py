"""What a card shows, which is all that the executor sends to the card function."""

import msgspec

from sekisho.feed.market import Market
from sekisho.feed.providers.answers import Answer, Question, Reference

_LONGEST_PROMPT = 600
_LONGEST_ANSWER = 8000
_MOST_LINES = 200
_MOST_REFERENCES = 20
_LONGEST_LABEL = 100


class Card(msgspec.Struct, frozen=True, kw_only=True):
    name: str  # not shown: it gives each attempt at a task a picture of its own
    prompt: str
    text: str
    references: tuple[Reference, ...] = ()
    platform: str
    model: str
    market: Market = Market()
    shortened: bool = False


def card_of(name: str, question: Question, answer: Answer) -> Card:
    """Cut to what one picture can hold."""
    text = "".join(answer.text[:_LONGEST_ANSWER].splitlines(keepends=True)[:_MOST_LINES])
    references = tuple(
        Reference(_line(each.url), _line(each.title), each.number)
        for each in answer.references[:_MOST_REFERENCES]
    )
    return Card(
        name=name,
        prompt=_line(question.prompt, _LONGEST_PROMPT),
        text=text,
        references=references,
        platform=answer.platform,
        model=_line(answer.model_used),
        market=question.market,
        shortened=text != answer.text or len(references) < len(answer.references),
    )


def _line(text: str, longest: int = _LONGEST_LABEL) -> str:
    line = " ".join(text.split())
    return line if len(line) <= longest else line[:longest] + "…"
