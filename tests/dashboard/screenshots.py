"""`python -m tests.dashboard.screenshots` makes docs/dashboard.png from sample data.

With a folder as its argument it saves every page there instead, in both sizes and languages.
"""

import io
import re
import sys
from pathlib import Path

from PIL import Image

from tests.support.browser import DESKTOP, PHONE, Person, chromium
from tests.support.dashboard import served
from tests.support.showcase import Showcase
from tests.support.world import World, paused_stack

README_PICTURE = Path(__file__).parents[2] / "docs" / "dashboard.png"


def for_the_readme(browser, url, showcase):
    person = Person(browser, url, DESKTOP | {"height": 1048}, device_scale_factor=1.5)
    shot = person.sign_in(showcase.site["owner_token"]).page.screenshot()
    picture = Image.open(io.BytesIO(shot)).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(README_PICTURE, optimize=True)


def every_page(browser, url, showcase, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for holder, (token, paths) in enumerate(showcase.pages().items()):
        person = Person(browser, url)
        if token:
            person.sign_in(token)
        for path in paths:
            name = re.sub(r"/(site|key)_\w+", "", path).replace("/", "-")
            for language in ("en", "ja"):
                person.page.goto(f"{path}?lang={language}")
                for size in (DESKTOP, PHONE):
                    person.page.set_viewport_size(size)
                    file = folder / f"{language}-{size['width']}-{holder}{name}.png"
                    person.page.screenshot(path=file, full_page=True)


def main(folder=None):
    with paused_stack() as deployment:
        world = World(deployment)
        showcase = Showcase(world, crawls=300 if folder else 9000)
        with served(world) as url, chromium() as browser:
            if folder:
                every_page(browser, url, showcase, Path(folder))
            else:
                for_the_readme(browser, url, showcase)


if __name__ == "__main__":
    main(*sys.argv[1:])
