"""Lets Selenium drive Firefox without geckodriver, which Debian 12 lacks.

Marionette, Firefox's own protocol, has WebDriver's commands under other names."""

import itertools
import json
import socket

from selenium.common.exceptions import StaleElementReferenceException

from .wait import TIMEOUT

COMMANDS = {
    "actions": "PerformActions",
    "clickElement": "ElementClick",
    "findElement": "FindElement",
    "get": "Navigate",
    "getCurrentUrl": "GetCurrentURL",
    "getElementValueOfCssProperty": "GetElementCSSValue",
    "getTitle": "GetTitle",
    "goBack": "Back",
    "goForward": "Forward",
    "refresh": "Refresh",
    "screenshot": "TakeScreenshot",
    "sendKeysToElement": "ElementSendKeys",
    "w3cExecuteScript": "ExecuteScript",
    "w3cExecuteScriptAsync": "ExecuteAsyncScript",
}


class Marionette:
    """A `command_executor` for webdriver.Remote."""

    def __init__(self, port):
        with socket.create_connection(("127.0.0.1", port), timeout=TIMEOUT) as connection:
            self._stream = connection.makefile("rwb")
        self._numbers = itertools.count(1)
        self._receive()  # the greeting

    def close(self):
        self._stream.close()

    def execute(self, command, parameters):
        if command == "newSession":
            timeouts = {"script": 1000 * TIMEOUT}
            return {"value": self.call("WebDriver:NewSession", timeouts=timeouts)}
        extra = {"full": False} if command == "screenshot" else {}
        result = self.call(f"WebDriver:{COMMANDS[command]}", **parameters, **extra)
        return result or {"value": None}

    def call(self, command, **parameters):
        message = json.dumps([0, next(self._numbers), command, parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        if error and error["error"] == "stale element reference":
            raise StaleElementReferenceException(error["message"])
        assert not error, f"{command}: {error['error']}: {error['message']}"
        return result

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)) != b":":
            assert byte, "Firefox has closed the connection"
            length += byte
        return json.loads(self._stream.read(int(length)))
