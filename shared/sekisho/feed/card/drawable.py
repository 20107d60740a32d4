"""Text made fit to draw: without what would spill over other text, reverse it or show as a box."""

import re
import unicodedata

LONGEST_WORD = 24

_MOST_MARKS = 5  # on one letter; a taller stack would paint over the lines above
_BREAK_POINT = "\u200b"
_PLAIN_SYMBOLS = str.maketrans("✅❌⭕⭐❗❓", "✓×○★!?")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u202d\u202e]")  # the last two reverse what follows
_EMOJI = re.compile(r"[\u20e3\ufe0f\U0001f000-\U0001faff]")
# Typst knows where to break Thai, Chinese, Japanese and Korean, which do not depend on spaces.
_WORD = re.compile(r"[^ \t\n\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]+")


def drawable(text: str, longest_word: int = LONGEST_WORD) -> str:
    """A word of more than `longest_word` letters, such as a URL, gets places to break."""

    def breakable(word: re.Match[str]) -> str:
        letters = _letters(word[0])
        starts = range(0, len(letters), longest_word)
        return _BREAK_POINT.join("".join(letters[at : at + longest_word]) for at in starts)

    plain = _CONTROLS.sub("", text).translate(_PLAIN_SYMBOLS)
    with_fonts = "".join(each for each in plain if not _is_emoji(each))
    return _WORD.sub(
        breakable, "".join(letter[: 1 + _MOST_MARKS] for letter in _letters(with_fonts))
    )


def _is_emoji(character: str) -> bool:
    """The card has no font for them. Among the older symbols, the emoji are the wide ones."""
    if "\u2300" <= character <= "\u2bff":
        return unicodedata.east_asian_width(character) == "W"
    return bool(_EMOJI.match(character))


def _letters(text: str) -> list[str]:
    """Each with the marks and invisible characters that follow it."""
    letters: list[str] = []
    for character in text:
        if letters and unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf"):
            letters[-1] += character
        else:
            letters.append(character)
    return letters
