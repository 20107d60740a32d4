"""The card function's side: typesetting a card and storing its picture."""

from functools import cache
from importlib.resources import files

import msgspec
import typst

from sekisho.core import jsontext
from sekisho.core.clock import Deadline
from sekisho.core.entry import Event
from sekisho.core.ids import digest
from sekisho.core.runtime import Runtime
from sekisho.feed.card.cards import Card
from sekisho.feed.card.outline import outline

_FONT_PACKAGES = (
    "fontpkg_noto_sans",
    "fontpkg_noto_sans_arabic",
    "fontpkg_noto_sans_thai",
    "noto_cjk_sans_jp_regular",
)
_PIXELS_PER_INCH = 144
_LINK_LIFETIME_S = 7 * 86_400  # the most that S3 allows


class CardDrawer:
    def __init__(self, runtime: Runtime) -> None:
        self._bucket = runtime.bucket("CARDS_BUCKET")

    def handle(self, event: Event, _deadline: Deadline) -> dict[str, str]:
        card = msgspec.convert(event, Card)
        # Named by its content, so a fenced-out attempt cannot replace the delivered answer's card.
        key = f"{digest(jsontext.canonical(card))}.png"
        self._bucket.put(key, png_of(card), ContentType="image/png")
        return {"url": self._bucket.link(key, _LINK_LIFETIME_S)}


def png_of(card: Card) -> bytes:
    return typst.compile(
        files(__package__).joinpath("card.typ").read_bytes(),
        font_paths=_fonts(),
        sys_inputs={"card": jsontext.dumps(outline(card)).decode()},
        format="png",
        ppi=_PIXELS_PER_INCH,
    )


@cache
def _fonts() -> typst.Fonts:
    folders = [str(files(package)) for package in _FONT_PACKAGES]
    return typst.Fonts(include_system_fonts=False, font_paths=[*folders])
