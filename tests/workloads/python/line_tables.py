"""Prints the line tables of real modules, with the lines that the interpreter reads from them.

Each code object gives "FIRST_LINE xTABLE_IN_HEX COUNT", and then the line of each of its COUNT
two-byte instructions, or 0 for none.
"""

import dis
import os
import sys

MODULES = ["argparse.py", "asyncio/base_events.py", "dataclasses.py", "tarfile.py"]
# Steps that take several entries or bytes: far down, far up, and a very long line.
FAR = "def f(a):\n  while a:" + "\n" * 5000 + "    a = g(" + "\n" * 300 + "a)\n  " + "a += 1;" * 300


def lines_of(code):
    lines = [0] * (len(code.co_code) // 2)
    if hasattr(code, "co_lines"):
        ranges = code.co_lines()
    else:
        ranges = ((start, len(code.co_code), line) for start, line in dis.findlinestarts(code))
    for start, end, line in ranges:
        count = len(lines[start // 2 : end // 2])
        lines[start // 2 : end // 2] = [line or 0] * count
    return lines


def show(code):
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    lines = lines_of(code)
    print(code.co_firstlineno, "x" + table.hex(), len(lines), *lines)
    for constant in code.co_consts:
        if hasattr(constant, "co_code"):
            show(constant)


show(compile(FAR, "far", "exec"))
for module in MODULES:
    with open(os.path.join(os.path.dirname(os.__file__), module), "rb") as source:
        show(compile(source.read(), module, "exec"))
