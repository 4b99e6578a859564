"""The page of `stackctl serve`, as a reader uses it."""

import contextlib
import urllib.parse
from datetime import datetime, timezone

from .wait import wait_for

ENTER = "\ue007"
GUTTER = 124  # pixels left of the timeline's charts
CHART_TOP, CHART_HEIGHT = 20, 120

# The page puts off drawing to a timer while the mouse is down, so the first look comes after that.
# A canvas follows a change of layout, such as a banner's, only with the next frame.
SETTLE = """
const done = arguments[0];
const check = () => document.querySelector(".page") && !document.querySelector("[aria-busy=true]")
    ? requestAnimationFrame(() => setTimeout(done)) : setTimeout(check, 10);
setTimeout(check);
"""


def range_text(since, until):
    """Epoch seconds, as the address has them."""
    return "/".join(datetime.fromtimestamp(time, timezone.utc).isoformat(timespec="milliseconds")
                    for time in (since, until)).replace("+00:00", "Z")


class Page(contextlib.AbstractContextManager):
    """A Browser, whose actions here return when the page has all that it asked for."""

    def __init__(self, browser):
        self.browser = browser
        self.may_fail_to_load = False

    def __getattr__(self, name):
        return getattr(self.browser, name)

    def __exit__(self, *_):
        self.driver.get("about:blank")
        assert [error for error in self.errors()
                if not (self.may_fail_to_load and "Failed to load resource" in error)] == []

    @contextlib.contextmanager
    def resized(self, width, height):
        before = self.run("return [innerWidth, innerHeight]")
        self.resize(width, height)
        try:
            yield
        finally:
            self.resize(*before)

    def settle(self):
        self.driver.execute_async_script(SETTLE)

    def visit(self, url, **state):
        self.open(f"{url}#{urllib.parse.urlencode(state)}")
        self.settle()

    def reload(self):
        self.driver.refresh()
        self.settle()

    def back(self):
        self.driver.execute_async_script(
            "addEventListener('popstate', () => arguments[0](), {once: true}); history.back()")
        self.settle()

    def look_again(self):
        """Does what coming back to the tab does, which spares the wait for the next poll."""
        self.run("document.dispatchEvent(new Event('visibilitychange'))")

    @property
    def state(self):
        return dict(urllib.parse.parse_qsl(self.run("return location.hash.slice(1)")))

    def click(self, label):
        self.browser.click(label)
        self.settle()

    def click_on(self, selector):
        self.browser.click_on(selector)
        self.settle()

    def type_in(self, selector, text):
        self.find(selector).send_keys(text)
        self.settle()

    def attribute(self, selector, name):
        """Of every match."""
        return self.run("""return [...document.querySelectorAll(arguments[0])]
            .map(found => found[arguments[1]] ?? found.getAttribute(arguments[1]))""",
                        selector, name)

    def matched(self, pattern):
        self.press("/", pattern, ENTER)
        return self.text(".flame-matched")

    def chart_place(self, across, down=0.1):
        """A point of the timeline, each way from 0 to 1."""
        box = self.bounds(".timeline canvas")
        return (box["left"] + GUTTER + across * (box["width"] - GUTTER),
                box["top"] + CHART_TOP + down * CHART_HEIGHT)

    def drag(self, start, end):
        self.mouse(start, "down", end, "up")
        self.settle()

    def download(self, format, pattern):
        """Returns the file's path, once it is whole."""
        for old in self.downloads.glob(pattern):
            old.unlink()
        self.click_on(".download summary")
        self.click_on(f".download a[href*='format={format}']")
        return self.downloaded(pattern)

    def downloaded(self, pattern):
        # Firefox holds the name with an empty file, and both browsers rename the full one to it.
        return wait_for(lambda: [path for path in self.downloads.glob(pattern)
                                 if path.stat().st_size > 0], "the download")[0]
