"""From an answer's Markdown to the tree that `card.typ` lays out."""

import re
import unicodedata
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from sekisho.feed.card.cards import Card

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_DEEPEST = 16  # the parser drops what lies deeper than 20 levels, so such text is shown as it is
# CommonMark leaves these as they are where CJK punctuation touches them, as in **「これ」**は.
_MISSED_BOLD = re.compile(r"\*\*([^*\s](?:[^*]*[^*\s])?)\*\*")
_UNBROKEN = re.compile(r"[!-\u02ff\u0370-\u052f]{24,}")
_UNDRAWABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u20e3\ufe0f\U0001f000-\U0001faff]")
_PLAIN_SYMBOLS = str.maketrans("✅❌⭐", "✓×★")
_LANGUAGE_BY_SCRIPT = {"ja": re.compile("[ぁ-ヺ]"), "ko": re.compile("[가-힣]")}


def outline(card: Card) -> dict[str, Any]:
    market = f"market view: {card.market.region}" if card.market.applied else ""
    return {
        "source": _drawable(" · ".join(filter(None, (card.platform, card.model, market)))),
        "language": _language(card),
        "prompt": _passage(card.prompt),
        "answer": _answer(card.text),
        "references": [
            {"number": each.number, "title": _passage(each.title), "url": _drawable(each.url)}
            for each in card.references
        ],
        "shortened": card.shortened,
    }


def _answer(text: str) -> dict[str, Any]:
    tokens = _MARKDOWN.parse(text)
    levels = (each.level for token in tokens for each in (token, *(token.children or ())))
    if max(levels, default=0) > _DEEPEST:
        return _leaf("paragraph", text) | {"rtl": _reads_leftwards(text)}
    root = SyntaxTreeNode(tokens)
    words = "".join(each.content for each in root.walk() if each.type == "text")
    return _node(root) | {"rtl": _reads_leftwards(words)}


def _node(node: SyntaxTreeNode) -> dict[str, Any]:
    if node.type == "text":
        pieces = enumerate(_MISSED_BOLD.split(node.content))
        return _branch("inline", [_leaf("strong" if at % 2 else "", each) for at, each in pieces])
    if node.type in ("code_inline", "code_block", "fence"):
        return _leaf(node.type, node.content.rstrip("\n"))
    branch = _branch(node.type, [_node(child) for child in node.children])
    return branch | {"start": node.attrs.get("start", 1)} if node.type == "ordered_list" else branch


def _branch(kind: str, children: list[dict[str, Any]]) -> dict[str, Any]:
    return {"kind": kind, "children": children}


def _leaf(kind: str, text: str) -> dict[str, Any]:
    return {"kind": kind, "children": [], "text": _drawable(text)}


def _passage(text: str) -> dict[str, Any]:
    return {"text": _drawable(text), "rtl": _reads_leftwards(text)}


def _drawable(text: str) -> str:
    """Without emoji, for which there is no font, and with places to break a long URL."""
    plain = _UNDRAWABLE.sub("", text.translate(_PLAIN_SYMBOLS))
    return _UNBROKEN.sub(lambda run: "\u200b".join(run[0]), plain)


def _reads_leftwards(text: str) -> bool:
    """Not by the first letter: Arabic about a brand often begins with its Latin name."""
    directions = [unicodedata.bidirectional(each) for each in text]
    return 2 * (directions.count("AL") + directions.count("R")) > directions.count("L")


def _language(card: Card) -> str:
    """It chooses among the forms of a Han character, and the rules for punctuation."""
    written = (tag for tag, script in _LANGUAGE_BY_SCRIPT.items() if script.search(card.text))
    return next(written, card.market.language.partition("-")[0] or "en")
