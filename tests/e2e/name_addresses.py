#!/usr/bin/env python3
"""Usage: name_addresses.py BINARY [OPTION...] < ADDRESSES

Has `$KTALLY convert` name linked addresses of a binary, so that a test need not sample them. Prints
a line for each: the address, then each function and its FILE:LINE, outermost first, between tabs.
"""

import gzip
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from typing import Any

BASE = 0x10000000


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def parse(data: bytes) -> dict[int, list[Any]]:
    fields: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(data):
        key, at = read_varint(data, at)
        value, at = read_varint(data, at)
        fields[key >> 3].append(data[at : at + value] if key & 7 else value)
        at += value if key & 7 else 0
    return fields


def first(message: dict[int, list[Any]], number: int) -> int:
    return int(message[number][0]) if message[number] else 0


def code_shift(image: bytes) -> int:
    """What to add to a linked address of code to get its offset in the file."""
    (table,) = struct.unpack_from("<Q", image, 32)
    (count,) = struct.unpack_from("<H", image, 56)
    segments = (struct.unpack_from("<IIQQ", image, table + 56 * i) for i in range(count))
    return next(int(at - linked) for kind, flags, at, linked in segments if kind == 1 and flags & 1)


def make_profile(binary: str, addresses: list[int]) -> bytes:
    notes = subprocess.run(["readelf", "-n", binary], capture_output=True, check=False).stdout
    build_id = re.findall(rb"Build ID: (\w+)", notes)[0]
    limit = BASE + os.path.getsize(binary)
    parts = [field(1, field(1, 1) + field(2, 2))]
    parts.append(field(3, field(1, 1) + field(2, BASE) + field(3, limit) + field(5, 3) + field(6, 4)))
    for number, address in enumerate(addresses, 1):
        parts.append(field(2, field(1, number) + field(2, 1)))
        parts.append(field(4, field(1, number) + field(2, 1) + field(3, address)))
    strings = [b"", b"samples", b"count", os.fsencode(binary), build_id]
    return b"".join(parts + [field(6, text) for text in strings])


def read_frames(data: bytes) -> dict[int, list[str]]:
    profile = parse(data)
    strings = [text.decode() for text in profile[6]]
    functions = {first(function, 1): function for function in map(parse, profile[5])}
    frames: dict[int, list[str]] = defaultdict(list)
    for location in map(parse, profile[4]):
        for line in map(parse, reversed(location[4])):
            function = functions[first(line, 1)]
            file = os.path.basename(strings[first(function, 4)])
            frames[first(location, 3)] += [strings[first(function, 2)], f"{file}:{first(line, 2)}"]
    return frames


def main() -> None:
    binary = os.path.realpath(sys.argv[1])
    with open(binary, "rb") as file:
        shift = BASE + code_shift(file.read(65536))
    addresses = [int(word, 16) for word in sys.stdin.read().split()]
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/in.pb", "wb") as out:
            out.write(make_profile(binary, [address + shift for address in addresses]))
        command = [os.environ["KTALLY"], "convert", f"{folder}/in.pb", "-o", f"{folder}/out.pb.gz"]
        subprocess.run(command + sys.argv[2:], check=True, stdout=sys.stderr)
        with gzip.open(f"{folder}/out.pb.gz") as named:
            frames = read_frames(named.read())
    for address in addresses:
        print("\t".join([f"{address:x}"] + frames[address + shift]))


main()
