"""The manual's links, commands and parameters are real."""

import re

import pytest
import typer.main

from sekisho.cli.main import app
from sekisho.sandbox.deploy import PROJECT, read_template

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
ROOT = typer.main.get_command(app)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    for line in re.findall(r"(?:^|`)sekisho ([a-z][^`\n]*)", page.read_text("utf-8"), re.MULTILINE):
        command, words = ROOT, iter(re.findall(r"[\w-]+", line))
        while hasattr(command, "commands"):
            name = next(words, None)
            assert name in command.commands, line
            command = command.commands[name]
        known = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= {*known, "--help"}, line


def test_every_parameter_of_the_template_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in read_template()["Parameters"] if name not in manual] == []
