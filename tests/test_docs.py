"""The manual's links, commands and parameters are real."""

import re

import pytest
import typer.main

from sekisho.cli.main import app
from sekisho.sandbox.deploy import PROJECT, read_template

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_lead_somewhere(page):
    text = page.read_text("utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"

    commands = typer.main.get_command(app).commands
    for name, second in re.findall(r"(?:^|`)sekisho ([a-z][a-z-]*) ?([a-z]*)", text, re.MULTILINE):
        assert second in getattr(commands[name], "commands", [second]), f"{name} {second}"


def test_every_parameter_of_the_template_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in read_template()["Parameters"] if name not in manual] == []
