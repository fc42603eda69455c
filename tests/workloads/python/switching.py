"""Does little but enter and leave frames, so that many samples catch one half built."""

import time


class Item:
    def __init__(self, price):
        self.price = price


def produce(count):
    for price in range(count):
        yield Item(price)


def relay(count):
    yield from produce(count)


def consume():
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        for _ in relay(100):
            pass


consume()
