import ast
import re
from pathlib import Path

import pytest
from jinja2.ext import extract_from_ast

import sekisho
from sekisho.api.dashboard.rendering import TEMPLATES
from sekisho.api.dashboard.words import japanese
from tests.support.dashboard import Visitor, words

# Pydantic says these, so our source does not hold them.
LIBRARIES = ("Field ", "Input ", "String ", "{} should")

# Our source puts these together from shorter strings.
ASSEMBLED = {
    "is not a month; write it like",
    "is not a date; write it like",
    "To get the certificate before moving DNS, redirect",
    "To meter every AI crawler, point",
}


def test_the_catalogue_has_exactly_the_templates_texts_with_the_same_blanks():
    used = set()
    for name in TEMPLATES.list_templates():
        tree = TEMPLATES.parse(TEMPLATES.loader.get_source(TEMPLATES, name)[0])
        used |= {texts[0] for *_, texts in extract_from_ast(tree, ("_",), babel_style=False)}
    assert japanese()["pages"].keys() == used
    for english, translated in japanese()["pages"].items():
        assert set(re.findall("{.*?}", english)) == set(re.findall("{.*?}", translated)), english


def test_every_translated_message_is_one_that_the_code_still_says():
    said = "\n".join(
        node.value
        for path in Path(sekisho.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    ours = [message for message in japanese()["messages"] if not message.startswith(LIBRARIES)]
    pieces = {piece.strip(" .") for message in ours for piece in message.split("{}")}
    assert {piece for piece in pieces if piece not in said} == ASSEMBLED


@pytest.mark.parametrize(
    ("accepted", "language"),
    [("ja-JP,ja;q=0.9,en;q=0.8", "ja"), ("fr, JA;q=0.5", "ja"), ("en-US,ja", "en"), ("de", "en")],
)
def test_the_browsers_language_is_used(world, accepted, language):
    assert f'<html lang="{language}">' in Visitor(world, language=accepted).get("/").text


def test_a_chosen_language_is_remembered(world):
    visitor = Visitor(world)
    visitor.get("/?lang=ja")
    assert "サイトを登録" in words(visitor.get("/sign-up/site"))


@pytest.mark.parametrize(
    ("path", "typed", "expected"),
    [
        ("/sign-up/site/send", {"domain": "news"}, "'news' はドメイン名として正しくありません"),
        ("/sign-up/site/send", {"owner_email": "a"}, "メールアドレスとして正しくありません"),
        ("/sign-up/key/send", {}, "1つ以上指定してください"),
        ("/sign-up/key/send", {"expected_monthly_crawls": "多"}, "整数で入力してください"),
        ("/sign-up/key/send", {"expected_monthly_crawls": "-1"}, "0以上の値を入力してください"),
        ("/sign-up/key/send", {"company_name": "あ" * 101}, "100文字以内で入力してください"),
        ("{site}/prices/save", {"pricing_overrides.perplexity": "-1"}, "0円以上"),
        ("{site}/webhook/save", {"url": "http://hooks.example"}, "https:// で始まるURL"),
        ("{site}/setup/verify", {}, "TXTレコードがありません。ファイルを取得できません。"),
    ],
)
def test_mistakes_are_explained_in_japanese(world, api, path, typed, expected):
    site = api.site(proven=False)
    visitor = Visitor(world, site["owner_token"], "ja")
    reply = visitor.post(path.format(site=f"/sites/{site['site_id']}"), typed)
    assert expected in words(reply)
    assert "Field required" not in reply.text
