from tests.support.browser import PHONE, Person, chromium
from tests.support.dashboard import served
from tests.support.showcase import Showcase

FAULTS = """() => {
  const all = selector => [...document.querySelectorAll(selector)];
  const named = each => each.labels?.length || each.ariaLabel || each.textContent.trim();
  const ids = all("[id]").map(each => each.id);
  return [
    ...all("html, .folded").filter(each => each.scrollWidth > each.clientWidth).map(String),
    ...all("input:not([type=hidden]), a, button").filter(each => !named(each)).map(String),
    ...all("select").filter(each => !each.ariaLabel).map(each => each.name),
    ...ids.filter((id, place) => ids.indexOf(id) !== place),
  ];
}"""


def test_every_page_fits_a_phone_names_its_controls_and_keeps_to_the_policy(world):
    showcase = Showcase(world, crawls=40)
    with served(world) as url, chromium() as browser:
        person = Person(browser, url, PHONE)
        for token, paths in showcase.pages().items():
            person.context.clear_cookies()
            if token:
                person.sign_in(token)
            for target in (f"{path}?lang={each}" for path in paths for each in ("en", "ja")):
                assert person.page.goto(target).status == 200, target
                assert person.page.evaluate(FAULTS) + person.complaints == [], target
