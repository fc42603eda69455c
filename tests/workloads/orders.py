"""A small shop that prices, packs and files its orders. The demo profiles it.

Its time is spent in Python functions, in a C library and in the kernel.

Usage: python3 orders.py SECONDS
"""

import json
import sys
import tempfile
import time
import zlib

CATALOGUE = [f"{colour} {thing}" for colour in ("red", "green", "blue") for thing in ("cup", "pot")]


def edit_distance(typed, known):
    above = list(range(len(known) + 1))
    for row, letter in enumerate(typed, 1):
        current = [row] * len(above)
        column = 0
        for other in known:
            best = above[column] if letter == other else above[column] + 1
            if current[column] + 1 < best:
                best = current[column] + 1
            column += 1
            if above[column] + 1 < best:
                best = above[column] + 1
            current[column] = best
        above = current
    return above[-1]


class Catalogue:
    def find(self, typed):
        return min(CATALOGUE, key=lambda known: edit_distance(typed, known))


class Till:
    def discount(self, cents):
        for step in range(1, 100):
            if cents > 1000 + step:
                cents -= 1
        return cents

    def price(self, items):
        return [{"item": item, "cents": self.discount(150 * len(item))} for item in items]


class Archive:
    def __init__(self):
        self.file = tempfile.TemporaryFile(buffering=0)

    def pack(self, receipt):
        return zlib.compress(json.dumps(receipt * 20).encode())

    def store(self, receipt):
        packed = self.pack(receipt)
        for _ in range(10):
            self.file.write(packed * 40)
        self.file.truncate(0)
        self.file.seek(0)


def handle_order(order, archive):
    items = [Catalogue().find(typed) for typed in order]
    archive.store(Till().price(items * 4))


def main():
    end = time.process_time() + float(sys.argv[1])
    archive = Archive()
    while time.process_time() < end:
        handle_order(["rde cup", "gren pot", "bleu cupp", "red pott", "grean cup"], archive)


main()
