"""From an answer's Markdown to the tree that `card.typ` lays out."""

import math
import re
import unicodedata
from itertools import cycle
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from sekisho.feed.card.cards import Card
from sekisho.feed.card.drawable import LONGEST_WORD, drawable

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_DEEPEST = 16  # the parser drops what lies deeper than 20 levels, so such text is shown as it is
_MOST_TOKENS = 15_000  # 200 rows of 24 cells; short rows are padded, so little text can make more
# CommonMark leaves these as they are where CJK punctuation touches them, as in **「これ」**は.
_MISSED_BOLD = re.compile(r"\*\*([^*\s](?:[^*]*[^*\s])?)\*\*")
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)  # the only way to write one in a table
_LETTERS_ACROSS_A_TABLE = 80
_LANGUAGE_BY_SCRIPT = {"ja": re.compile("[ぁ-ヺ]"), "ko": re.compile("[가-힣]")}


def outline(card: Card) -> dict[str, Any]:
    market = f"market view: {card.market.region}" if card.market.applied else ""
    return {
        "source": drawable(" · ".join(filter(None, (card.platform, card.model, market)))),
        "language": _language(card),
        "prompt": _passage(card.prompt),
        "answer": _answer(card.text),
        "references": [
            {"number": each.number, "title": _passage(each.title), "url": drawable(each.url)}
            for each in card.references
        ],
        "shortened": card.shortened,
    }


def _answer(text: str) -> dict[str, Any]:
    tokens = _MARKDOWN.parse(text)
    levels = (each.level for token in tokens for each in (token, *(token.children or ())))
    if max(levels, default=0) > _DEEPEST or len(tokens) > _MOST_TOKENS:
        return _leaf("paragraph", text) | {"rtl": _is_right_to_left(text)}
    root = SyntaxTreeNode(tokens)
    words = "".join(each.content for each in root.walk() if each.type == "text")
    return _node(root) | {"rtl": _is_right_to_left(words)}


def _node(node: SyntaxTreeNode, longest_word: int = LONGEST_WORD) -> dict[str, Any]:
    if node.type == "text":
        pieces = _MISSED_BOLD.split(_LINE_BREAK.sub("\n", node.content))  # every second is bold
        kinds = cycle(("text", "strong"))
        return _branch("inline", [_leaf(next(kinds), each, longest_word) for each in pieces])
    if node.type in ("code_inline", "code_block", "fence"):
        return _leaf(node.type, node.content.rstrip("\n"), longest_word)
    if node.type == "tr":
        longest_word = min(longest_word, math.ceil(_LETTERS_ACROSS_A_TABLE / len(node.children)))
    branch = _branch(node.type, [_node(child, longest_word) for child in node.children])
    return branch | {"start": node.attrs.get("start", 1)} if node.type == "ordered_list" else branch


def _branch(kind: str, children: list[dict[str, Any]]) -> dict[str, Any]:
    return {"kind": kind, "children": children}


def _leaf(kind: str, text: str, longest_word: int = LONGEST_WORD) -> dict[str, Any]:
    return {"kind": kind, "children": [], "text": drawable(text, longest_word)}


def _passage(text: str) -> dict[str, Any]:
    return {"text": drawable(text), "rtl": _is_right_to_left(text)}


def _is_right_to_left(text: str) -> bool:
    """Not by the first letter: Arabic about a brand often begins with its Latin name."""
    directions = [unicodedata.bidirectional(each) for each in text]
    return 2 * (directions.count("AL") + directions.count("R")) > directions.count("L")


def _language(card: Card) -> str:
    """It chooses among the forms of a Han character, and the rules for punctuation."""
    written = (tag for tag, script in _LANGUAGE_BY_SCRIPT.items() if script.search(card.text))
    return next(written, card.market.language.partition("-")[0] or "en")
