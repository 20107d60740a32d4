import io
import subprocess
import sys

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageChops

from sekisho.core.aws import AwsError
from sekisho.core.runtime import Runtime
from sekisho.feed.card.cards import card_of
from sekisho.feed.card.client import Cards
from sekisho.feed.card.drawing import png_of
from sekisho.feed.providers.answers import Answer, Question, Reference
from sekisho.feed.providers.routes import Platform
from tests.support.lambdas import FakeLambda

QUESTION = Question("Which sunscreen is best?")
MARGIN = 60


def answer(text, references=()):
    return Answer(text=text, references=references, model_used="m", platform=Platform.OPENAI)


def picture(text, references=()):
    png = png_of(card_of("task", QUESTION, answer(text, references)))
    return Image.open(io.BytesIO(png)).convert("L")


def ink(image):
    """The box around everything that is not white."""
    return ImageChops.invert(image).getbbox()


def last_line(text):
    image = picture(text)
    return ink(image.crop((0, image.height - MARGIN - 24, image.width, image.height)))


def cards(world):
    world.settings["CARD_FUNCTION"] = world.deployment.stack.function_name("card")
    world.clients.setdefault("lambda", FakeLambda(world))
    return Cards(world.runtime("card"))


def test_the_deployed_function_returns_a_link_that_serves_the_picture(deployment):
    stack = deployment.stack
    variables = {"STACK_NAME": stack.name, "CARD_FUNCTION": stack.function_name("card")}

    url = Cards(Runtime.real(variables, stack.aws)).link("task", QUESTION, answer("日焼け止め"))

    reply = httpx.get(url, trust_env=False)
    assert reply.headers["content-type"] == "image/png"
    assert Image.open(io.BytesIO(reply.content)).convert("L") == picture("日焼け止め")


def test_another_answer_under_the_same_name_does_not_replace_a_card(world):
    first, second = (cards(world).link("task", QUESTION, answer(text)) for text in "ab")

    assert httpx.get(first, trust_env=False).content != httpx.get(second, trust_env=False).content


@pytest.mark.parametrize(("service", "operation"), [("s3", "put_object"), ("lambda", "invoke")])
def test_a_card_that_cannot_be_drawn_is_counted_and_raises_nothing(world, service, operation):
    def fail(*_, **__):
        raise AwsError("throttled", {})

    world.clients[service] = type("Failing", (), {operation: fail})()

    assert cards(world).link("task", QUESTION, answer("Fine.")) is None
    assert world.telemetry.total("CardsNotDrawn") == 1


def test_the_executor_needs_neither_typst_nor_the_markdown_parser():
    code = "import sys, sekisho.feed.card.client; print({'typst', 'markdown_it'} & {*sys.modules})"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("letters", ["日本", "かな", "กข", "بج", "한국", "हक", "ДЖ"])
def test_each_script_has_glyphs_of_its_own(letters):
    first, second = map(picture, letters)  # two missing glyphs would be the same box

    assert first != second


def test_arabic_starts_at_the_right_even_after_a_latin_name():
    assert last_line("Anessa هو أفضل واقي شمس")[0] > 600
    assert last_line("The best sunscreen is أنيسا")[2] < 600


@pytest.mark.parametrize(
    "text",
    [
        "w" * 400,
        "ครีมกันแดด" * 40,
        "日焼け止め" * 60,
        "자외선차단" * 60,
        "ệ" * 200,
        "कि" * 200,
        "ب" * 300,
        "—" * 90,
        f"```\n{'x' * 400}",
    ],
)
def test_text_without_spaces_stays_inside_the_margins(text):
    image = picture(text, (Reference("https://a.example/" + "W" * 400, "W" * 400),))

    left, _, right, _ = ink(image)
    assert left >= MARGIN and right <= image.width - MARGIN


def test_a_long_word_stays_in_its_column():
    def table(word):
        return picture("|a" * 8 + "\n" + "|-" * 8 + f"\n|{word}" + "|one two six ten one two" * 7)

    def other_columns(image):
        return image.crop((image.width // 4, 0, image.width, image.height))

    assert other_columns(table("Matsumotokiyoshi" + "a" * 7)) == other_columns(
        table("Matsumotokiyoshi" + "e" * 7)
    )


def test_stacked_marks_do_not_reach_the_notice():
    above_the_answer = (0, 0, 1200, 300)

    for marks in ("\u0301" * 200, "\u0301\u200d" * 200):
        assert picture(f"Z{marks}").crop(above_the_answer) == picture("Z").crop(above_the_answer)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("pay \u202e0001 yen", "pay 0001 yen"),
        ("新作✨🌞です⭕", "新作です○"),
        ("one<br>two", "one\ntwo"),
    ],
    ids=["reversing", "emoji", "line break"],
)
def test_what_would_misread_is_drawn_plainly(text, shown):
    assert picture(text) == picture(shown)


def test_typst_markup_in_an_answer_is_printed_and_not_run():
    assert last_line('#panic("run") $x$ @label <b>')[2] > 300


def test_bold_beside_japanese_brackets_loses_its_asterisks():
    assert last_line("これは**「良い」**です")[2] == pytest.approx(
        last_line("これは「良い」です")[2], abs=8
    )


@pytest.mark.parametrize(
    "text",
    [
        "word " * 200_000,
        "# line\n" * 50_000,
        "> " * 3000 + "deep",
        "- " * 3000 + "deep",
        "**" * 1500 + "deep" + "**" * 1500,
        "|a" * 900 + "\n" + "|-" * 900 + "\n" + "b\n" * 190,
        "|a" * 24 + "\n" + "|-" * 24 + "\n" + "b\n" * 198,
        "a<br>" * 1600,
        "a&#10;" * 1300,
    ],
    ids=["long", "tall", "quotes", "lists", "emphasis", "wide", "cells", "breaks", "entities"],
)
@pytest.mark.capped(megabytes=1024, seconds=15)  # within what the card function has
def test_an_outsized_answer_still_gives_a_picture_of_bounded_size(text):
    assert picture(text).height < 20_000


def test_a_card_says_when_it_was_shortened():
    many = tuple(Reference(f"https://a.example/{number}", "A") for number in range(21))

    assert not card_of("task", QUESTION, answer("Short.\n", many[:20])).shortened
    assert card_of("task", QUESTION, answer("Short.", many)).shortened
    assert card_of("task", QUESTION, answer("x" * 8001)).shortened


MARKS = ["\n", "\n\n", "- ", "0. ", "> ", "# ", "**", "`", "```", "|", "|-|\n", "[a](b)", "![a](b)"]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(MARKS) | st.text(max_size=5), max_size=30).map("".join))
@pytest.mark.capped(megabytes=1024)
def test_any_text_can_be_drawn(text):
    assert picture(text).width == 1200
