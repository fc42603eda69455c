"""Adds windows whose every figure is known to an agent's spool.

Usage: write_windows.py FOLDER COUNT SERVICES [STACKS]

Each service, s0, s1 and so on, has STACKS (2) stacks of 12 frames with a sample each. s0 also has one
sample in 1,500 frames, and one in a binary without names. The names of the files and the spool's
state are as the first release wrote them.
"""

import gzip
import sys
import time
import zlib
from pathlib import Path

KEY = 12345
PERIOD = 10**9 // 19
FUNCTIONS = 400
DEEP, BARE = FUNCTIONS + 1, FUNCTIONS + 2


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def timeless_window(services: int, stacks: int) -> bytes:
    strings = {"": 0}

    def text(string: str) -> int:
        return strings.setdefault(string, len(strings))

    def sample(service: int, frames: list[int]) -> bytes:
        labels = {"service": f"s{service}", "host": "node", "comm": "job", "zone": "b"}
        return message(
            (1, b"".join(map(varint, frames))),
            (2, varint(1) + varint(PERIOD)),
            *((3, message((1, text(key)), (2, text(value)))) for key, value in labels.items()),
        )

    cpu = message((1, text("cpu")), (2, text("nanoseconds")))
    fields: list[tuple[int, int | bytes]] = [
        (1, message((1, text("samples")), (2, text("count")))),
        (1, cpu),
        (11, cpu),
        (12, PERIOD),
        (10, 15 * 10**9),
        (3, message((1, 1), (2, 0x1000), (3, 0x9000), (5, text("/opt/stripped")))),
        (2, sample(0, [2] + [DEEP] * 1498 + [1])),
        (2, sample(0, [BARE, 1])),
    ]
    for service in range(services):
        for stack in range(stacks):
            step = 31 + stack // (FUNCTIONS - 1)
            frames = [2 + (7 * service + stack + step * i) % (FUNCTIONS - 1) for i in range(11)]
            fields.append((2, sample(service, frames + [1])))
    for i in range(1, BARE):
        name = {1: "main", 2: "leaf", DEEP: "recurse"}.get(i, f"shop::orders::Handler::step_{i}")
        fields.append((4, message((1, i), (2, 1), (3, 0x1000 + 16 * i), (4, message((1, i))))))
        fields.append((5, message((1, i), (2, text(name)))))
    fields.append((4, message((1, BARE), (2, 1), (3, 0x8000))))
    return message(*fields, *((6, string.encode()) for string in strings))


def main(folder: Path, count: int, services: int, stacks: int = 2) -> None:
    folder.mkdir(exist_ok=True)
    state = folder / ".ktally-agent"
    key, first = map(int, state.read_text().split()) if state.exists() else (KEY, 1)
    window = timeless_window(services, stacks)
    for sequence in range(first, first + count):
        start = int(time.time()) - 15 * (first + count - sequence)
        date = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(start))
        tag = zlib.crc32(f"{sequence}{date}".encode(), key)
        data = gzip.compress(window + message((9, start * 10**9 + sequence * 10**6)), 1)
        (folder / f"ktally-{sequence:010}-{date}-{tag:08x}.pb.gz").write_bytes(data)
    state.write_text(f"{key} {first + count}".ljust(512, "\n"))


main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
