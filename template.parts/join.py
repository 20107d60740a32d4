"""Join the parts, section by section, into template.yaml."""

import re
from pathlib import Path

HEAD = """AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Sekisho. An AI answer feed, a pay-per-crawl gateway and an MCP server on one ledger.
"""
ORDER = ["Parameters", "Rules", "Mappings", "Conditions", "Globals", "Resources", "Outputs"]

here = Path(__file__).parent
sections = {name: [] for name in ORDER}
for part in sorted(here.glob("*.yaml")):
    pieces = re.split(r"^(\w+):\n", part.read_text(), flags=re.M)
    for name, body in zip(pieces[1::2], pieces[2::2], strict=True):
        sections[name].append(body.strip("\n") + "\n")
text = "".join(f"\n{name}:\n" + "\n".join(bodies) for name, bodies in sections.items() if bodies)
draft = here.parent / "template.yaml.new"
draft.write_text(HEAD + text)
draft.replace(here.parent / "template.yaml")
