"""Spends some seconds of CPU time on ever new paths through 64 functions, 20 calls deep.

Usage: python3 paths.py SECONDS
"""

import random
import sys
import time

STEP = """
def step_{0}(left):
    return steps[random.getrandbits(6)](left - 1) if left else sum(range(2000))
steps.append(step_{0})
"""

steps: list = []
exec("".join(map(STEP.format, range(64))), {"steps": steps, "random": random})

end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    steps[0](20)
