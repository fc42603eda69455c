"""Scrapes the services s0, s1 and so on as Parca does: for 10 s every 10 s, at scattered offsets.

Usage: scraper.py URL SERVICES TURNS
Prints the number of scrapes, how many failed, and the seconds of the slowest.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

INTERVAL = 10
url, services, turns = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
start = time.monotonic()


def scrape(service: int, turn: int) -> tuple[bool, float]:
    time.sleep(max(0, start + INTERVAL * (turn + service / services) - time.monotonic()))
    begun = time.monotonic()
    try:
        with urlopen(f"{url}/debug/pprof/profile?seconds={INTERVAL}&service=s{service}") as answer:
            failed = not answer.read()
    except OSError:
        failed = True
    return failed, time.monotonic() - begun


with ThreadPoolExecutor(services) as pool:
    targets = pool.map(lambda i: [scrape(i, turn) for turn in range(turns)], range(services))
    failures, seconds = zip(*(result for target in targets for result in target))
print(f"{len(seconds)}, {sum(failures)}, {max(seconds):.1f}")
