"""A build's script: it works for 20 ms of CPU time, and ends."""

import time


def generate():
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        sum(range(5000))


generate()
