"""Runs the reference load for ever. On SIGUSR1 it prints its rounds a second since the last one."""

import os
import runpy
import signal
import sys
import time


def report(*_):
    global rounds, since
    print(rounds / (time.monotonic() - since), flush=True)
    rounds, since = 0, time.monotonic()


sys.argv[1:] = ["0"]
load = runpy.run_path(os.path.join(os.path.dirname(__file__), "..", "interpreter.py"))
rounds, since = 0, time.monotonic()
signal.signal(signal.SIGUSR1, report)
report()
while True:
    load["delegate"](5)
    rounds += 1
