"""Converts random traces with ktally and with Perfetto's traceconv, and compares the results.

Usage: compare.py MODE FIRST_SEED COUNT TRACECONV_COMMAND...
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from random_traces import MAKERS
from traces import Pprof

ACTIONS = {"perf": ["profile", "--perf"], "heap": ["profile"], "java-heap": ["java_heap_profile"]}


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr


def profiles(folder, pid=None):
    """In the order of their numbers, by the rest of their names."""
    found = {}
    for path in sorted(folder.iterdir(), key=lambda path: int(path.name.split(".")[1])):
        kind, _, rest = path.name.removesuffix(".gz").split(".", 2)
        if pid is None or pid in rest.split("."):
            found.setdefault((kind, rest), []).append(Pprof(path))
    return found


def compare(mode, seed, traceconv, work):
    trace = work / "trace"
    trace.write_bytes(MAKERS[mode](Random(seed)))
    plain, pid = seed % 3 == 2, "40" if seed % 4 == 1 else None
    only = ["--pid", pid] if pid else []
    if mode == "heap" and seed % 4 == 3:
        only = ["--timestamps", "10502,10503,34002"]
    run(os.environ["KTALLY"], "convert", trace, "--split", "-o", work / "ours", *only,
        *([] if plain else ["--annotate-frames"]))
    # v47 finds no Java heap at all when it is given a pid.
    run(*traceconv, work / "theirs", trace, *ACTIONS[mode], *([] if mode == "java-heap" else only),
        *(["--no-annotations"] if plain else []))
    ours, theirs = profiles(work / "ours"), profiles(work / "theirs", pid)
    assert sorted(ours) == sorted(theirs), f"files: {sorted(ours)}, not {sorted(theirs)}"
    stack_count = 0
    for name in theirs:
        for our, their in zip(ours[name], theirs[name], strict=True):
            assert our.types == their.types, f"{name}: {our.types}, not {their.types}"
            for stack in our.stacks | their.stacks:
                got, wanted = our.stacks.get(stack), their.stacks.get(stack)
                assert got == wanted, f"{name}: {stack}: {got}, not {wanted}"
            assert our.mappings == their.mappings, f"{name}: {our.mappings ^ their.mappings}"
            stack_count += len(their.stacks)
    assert stack_count, "nothing was compared"
    return stack_count


def main(mode, first, count, *traceconv):
    for seed in range(int(first), int(first) + int(count)):
        print(f"{mode}, seed {seed}: ", end="", flush=True)
        with tempfile.TemporaryDirectory() as work:
            print(compare(mode, seed, traceconv, Path(work)), "stacks are equal")


if __name__ == "__main__":
    main(*sys.argv[1:])
