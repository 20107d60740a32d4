"""Copies the tokens of `crawlers.csv` into the template's edge function, which can read no file."""

import re

from sekisho.crawl.crawlers import CRAWLERS
from sekisho.sandbox.deploy import PROJECT


def with_tokens(template: str) -> str:
    tokens = " ".join(crawler.token.lower() for crawler in CRAWLERS)
    return re.sub(r"(?<=const CRAWLERS = ).*", f"' {tokens} ';", template)


if __name__ == "__main__":
    path = PROJECT / "template.yaml"
    path.write_text(with_tokens(path.read_text("utf-8")), "utf-8")
