"""A pty, and what a terminal would show of it."""
import fcntl
import os
import pty
import re
import select
import struct
import termios

import pyte

from harness import WATCHDOG


class Terminal:
    def __init__(self):
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 50, 100, 0, 0))
        self.screen = pyte.Screen(100, 50)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""

    def wait_for(self, pattern):
        while not re.search(pattern, shown := "\n".join(line.rstrip() for line in self.screen.display)):
            assert select.select([self.master], [], [], WATCHDOG)[0], shown
            data = os.read(self.master, 1 << 16)
            self.raw += data
            self.stream.feed(data)
        return shown
