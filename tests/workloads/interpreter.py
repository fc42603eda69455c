"""Keeps a Python interpreter busy for some seconds of CPU time, about 45 native frames deep.

Usage: python3 interpreter.py SECONDS
"""

import json
import sys
import time

ORDERS = {
    "shops": [
        {"tills": [{"sales": [{"items": list(range(20)), "note": "n" * 50}] * 5}] * 5}
    ] * 5
}


def settle():
    ledger = json.loads(json.dumps(ORDERS))
    return ledger, sorted(map(str, range(500)))


def delegate(levels):
    # Calling through map() puts native frames between the Python ones.
    return list(map(delegate, [levels - 1])) if levels else settle()


def main():
    end = time.process_time() + float(sys.argv[1])
    while time.process_time() < end:
        delegate(5)


main()
