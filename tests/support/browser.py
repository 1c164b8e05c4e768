"""Drives headless Chromium through the DevTools protocol, over pipes."""
import base64
import json
import os
import select
import shutil
import signal

from harness import WATCHDOG

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]
CONTROL, SHIFT = 2, 8  # as modifiers of keys and of the mouse


class Browser:
    """One tab. `requests` and `complaints` are those since the page was opened."""

    def __init__(self, profile):
        program = shutil.which("chromium")
        assert program, "chromium is not on PATH; `make test` installs it"
        flags = FLAGS + [f"--user-data-dir={profile}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        (its_input, self.commands), (self.answers, its_output) = os.pipe(), os.pipe()
        moves = [(its_input, 0), (its_output, 1), (0, 3), (1, 4)]
        self.pid = os.posix_spawn(
            program, [program, *flags, "about:blank"], os.environ, setpgroup=0,
            file_actions=[(os.POSIX_SPAWN_DUP2, *move) for move in moves] +
                         [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in (0, 1)])
        os.close(its_input)
        os.close(its_output)
        self.unread, self.number, self.session, self.events = b"", 0, {}, []

    def attach(self):
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def close(self):
        os.killpg(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.commands)
        os.close(self.answers)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.answers], [], [], WATCHDOG)[0], "Chromium does not answer"
            more = os.read(self.answers, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.number += 1
        request = {"id": self.number, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.number:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    @property
    def requests(self):
        return [params["request"]["url"] for params in self.seen("Network.requestWillBeSent")]

    @property
    def complaints(self):
        return self.seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    def open(self, path, width=1200, height=900, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                  mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.settle()

    def __call__(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        """Waits until what was asked for is painted."""
        self("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def texts(self, selector):
        return self(f"[...document.querySelectorAll({json.dumps(selector)})].map(found => found.textContent)")

    def box(self, selector, index=0):
        """Scrolls to an element, and says where it is."""
        return self(f"""{{ const found = document.querySelectorAll({json.dumps(selector)})[{index}];
                           found.scrollIntoView({{ block: "nearest" }});
                           found.getBoundingClientRect().toJSON() }}""")

    def middle(self, selector, index=0):
        box = self.box(selector, index)
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)

    def drag(self, start, end):
        self.mouse("Pressed", *start, button="left", clickCount=1)
        if end != start:
            self.mouse("Moved", *end, button="left", buttons=1)
        self.mouse("Released", *end, button="left", clickCount=1)
        self.settle()

    def click(self, selector, index=0):
        point = self.middle(selector, index)
        self.drag(point, point)

    def press(self, key, modifiers=0):
        """Tab, Enter and the arrows also do what they do in the browser itself."""
        code = {"Tab": 9, "Enter": 13, "ArrowUp": 38, "ArrowDown": 40}.get(key, 0)
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=modifiers,
                      windowsVirtualKeyCode=code, text="\r" if key == "Enter" else "")

    def tooltip(self, x, y):
        self.mouse("Moved", x, y)
        return self.texts("#tooltip:not([hidden]) p")

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
