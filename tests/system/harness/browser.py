"""Headless Chromium, and the flame graph viewer as a reader uses it."""

import os

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By

from . import host
from .wait import wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--force-prefers-reduced-motion"]
ROW_HEIGHT = 18


class Browser:
    def __init__(self, directory):
        self.downloads = directory / "downloads"
        options = webdriver.ChromeOptions()
        options.binary_location = str(host.tool("chromium"))
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.add_argument(f"--user-data-dir={directory / 'profile'}")
        options.add_experimental_option(
            "prefs", {"download.default_directory": str(self.downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(service=Service(str(host.tool("chromedriver"))),
                                       options=options)
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": False})

    def close(self):
        self.driver.quit()

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def errors(self):
        """Uncaught exceptions, refused requests and policy violations since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """What each visible match reads, with its white space made single spaces."""
        return self.run("""return [...document.querySelectorAll(arguments[0])]
            .filter(found => found.checkVisibility())
            .map(found => found.innerText.replace(/\\s+/g, " ").trim())""", selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def wait_for_text(self, selector, part):
        wait_for(lambda: part in self.text(selector), f"{part!r} in {selector}")

    def click(self, label):
        self.driver.find_element(By.XPATH, f"//*[local-name()='button'][.='{label}']").click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def mouse(self, action, x, y, held=False):
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
            "type": f"mouse{action}", "x": x, "y": y, "clickCount": 1,
            "button": "none" if action == "Moved" and not held else "left"})

    def bounds(self, selector):
        return self.run("return document.querySelector(arguments[0]).getBoundingClientRect()",
                        selector)

    def frame_place(self, across, depth, icicle=False):
        """The point in the flame graph's row `depth`, from 0 at the left to 1 at the right."""
        box = self.bounds(".flame-plot canvas")
        rise = (depth + 0.5) * ROW_HEIGHT
        return box["left"] + across * box["width"], box["top"] + rise if icicle \
            else box["bottom"] - rise

    def hover_frame(self, *place, **options):
        """Returns the tooltip's text."""
        self.mouse("Moved", *self.frame_place(*place, **options))
        self.driver.execute_async_script("requestAnimationFrame(arguments[0])")
        return self.text(".flame-tooltip")

    def click_frame(self, *place):
        for action in ("Moved", "Pressed", "Released"):
            self.mouse(action, *self.frame_place(*place))

    def frame_color(self, *place):
        """Red, green, blue and opacity."""
        return self.run("""const [x, y] = arguments;
            const canvas = document.querySelector(".flame-plot canvas");
            const box = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x - box.left, y - box.top, 1, 1).data]
            """, *self.frame_place(*place))
