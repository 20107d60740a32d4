"""Chromium, and a person who notices anything that goes wrong in a page."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.programs import program

DESKTOP = {"width": 1360, "height": 900}
PHONE = {"width": 375, "height": 740}


@contextmanager
def chromium():
    path = program(
        "chromium",
        "`apt install chromium`, or set the variable to Chrome, or to what "
        "`playwright install chromium` fetches",
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield browser
        browser.close()


class Person:
    """`complaints` has script errors, CSP violations and requests that went to another host."""

    def __init__(self, browser, url, viewport=DESKTOP, locale="en-GB", **options):
        self.context = browser.new_context(
            base_url=url, viewport=viewport, locale=locale, **options
        )
        self.page = page = self.context.new_page()
        self.complaints = []
        page.on("pageerror", self.complaints.append)
        page.on("console", self._heard)
        page.on("request", lambda sent: sent.url.startswith(url) or self.complaints.append(sent))

    def _heard(self, message):
        refused_page = "status of 4" in message.text and "/static/" not in message.location["url"]
        if message.type == "error" and not refused_page:
            self.complaints.append(message.text)

    def sign_in(self, token, at="/"):
        self.page.goto(at)
        self.page.locator("#token").fill(token)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")
        return self

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def fill(self, fields):
        for label, value in fields.items():
            self.page.get_by_label(label, exact=True).and_(self.page.locator("input")).fill(value)

    def confirm(self, title, button):
        self.page.get_by_text(title, exact=True).click()
        self.press(button)

    def secret(self):
        shown = self.page.locator("#secret code").inner_text()
        self.follow("I have saved it")
        return shown

    def download(self):
        with self.page.expect_download() as started:
            self.follow("Download CSV")
        return started.value.suggested_filename, started.value.path().read_bytes()

    @property
    def main(self):
        return self.page.get_by_role("main")
