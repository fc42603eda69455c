"""Writes the messages of a Perfetto trace, and reads pprof. Shares no code with ktally."""

import gzip
import zlib
from collections import defaultdict
from pathlib import Path

BEGINS, NEEDS_IDS = 1, 2
MONOTONIC, COARSE, BOOT = 3, 4, 6
JNI_GLOBAL, JNI_LOCAL, JAVA_FRAME, STICKY_CLASS, THREAD_OBJECT = 1, 2, 3, 5, 8
NORMAL, ARRAY, SOFT, WEAK, FINALIZER, PHANTOM = 1, 4, 8, 9, 10, 11
REFERENT = "java.lang.Object java.lang.ref.Reference.referent"


def varint(number):
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)
    return bytes(out)


def field(number, value):
    """None is absent, a list is repeated, and a tuple is packed."""
    if value is None or value == ():
        return b""
    if isinstance(value, list):
        return b"".join(field(number, item) for item in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value % 2**64)
    if isinstance(value, tuple):
        value = b"".join(map(varint, value))
    elif isinstance(value, str):
        value = value.encode()
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(**numbers):
    """A function that writes a message with these fields, given by position or by name."""

    def write(*values, **named):
        given = dict(zip(numbers, values), **named)
        return b"".join(field(numbers[name], value) for name, value in given.items())

    return write


text = message(id=1, text=2)
mapping = message(id=1, parts=7, build_id=2, start=4, end=5, offset=8, load_bias=6)
frame = message(id=1, name=2, mapping=3, address=4, file=5, line=6)
stack = message(id=1, frames=2)
interned = message(names=5, frames=6, stacks=7, build_ids=16, parts=17, files=18, mappings=19)
sample = message(pid=2, stack=4, tid=3, cpu=1, mode=5, counter=6, lost=17, skipped=18, event=19)
counters = message(stack=1, count=5, size=2, frees=6, freed=3, peak_count=9, peak=8)
dump = message(pid=1, time=9, counters=2, heap=11, interval=13, overran=7, corrupted=8, rejected=4)
heap = message(dumps=5, index=7, continued=6, strings=1, frames=2, stacks=3, mappings=4)
thing = message(id=1, type=2, size=3, targets=5, fields=4, base=6, step=7, native=8, space=9,
                internal=10)
klass = message(id=1, name=3, size=4, superclass=5, fields=6, kind=7, location=2)
roots = message(type=2, objects=1)
graph = message(pid=1, objects=2, roots=7, types=9, field_names=4, locations=8, index=6,
                continued=5)
line = message(name=1, file=2, line=3)
address = message(address=1, lines=2)
symbols = message(path=1, build_id=2, addresses=3)
method = message(obfuscated=1, original=2)
renamed = message(obfuscated=1, original=2, methods=4)
renames = message(package=1, classes=3)
clock = message(id=1, time=2, incremental=3, unit=4)
process = message(pid=1, uid=5)
package = message(name=1, uid=2)
_packet = message(sequence=10, time=8, flags=13, clock=58, cleared=41, dropped=42, defaults=59,
                  interned=12, sample=66, heap=37, graph=56, symbols=61, renames=64, clocks=6,
                  processes=2, packages=47, zlib=50, zstd=133, ftrace=1)


def packet(sequence=1, **fields):
    return field(1, _packet(sequence=sequence, **fields))


def snapshot(times, trace_clock=None):
    return packet(clocks=field(1, [clock(*item) for item in times.items()]) + field(2, trace_clock))


def deflated(packets):
    return field(1, _packet(zlib=zlib.compress(packets)))


def texts(strings):
    return [text(id, string) for id, string in enumerate(strings, 1)]


def define(stacks, sequence=1, flags=BEGINS):
    """Interns {ID: "root;leaf"}, where a frame is NAME or NAME@PATH."""
    frames = list(dict.fromkeys(name for path in stacks.values() for name in path.split(";")))
    names, paths = zip(*((name + "@/lib/app.so").split("@")[:2] for name in frames))
    ids = range(1, len(frames) + 1)
    return packet(sequence, flags=flags, interned=interned(
        names=texts(names),
        parts=texts(paths),
        mappings=[mapping(id, [id]) for id in ids],
        frames=[frame(id, id, id, id) for id in ids],
        stacks=[stack(id, [frames.index(name) + 1 for name in path.split(";")])
                for id, path in stacks.items()]))


def _take_varint(stream):
    number = 0
    for shift, byte in enumerate(stream):
        number |= (byte & 127) << 7 * shift
        if byte < 128:
            return number
    return None


def parse(data):
    fields, stream = defaultdict(list), iter(data)
    while (tag := _take_varint(stream)) is not None:
        value = _take_varint(stream)
        fields[tag >> 3].append(bytes(next(stream) for _ in range(value)) if tag & 7 else value)
    return fields


def _numbers(values):
    for value in values:
        stream = iter(value if isinstance(value, bytes) else varint(value))
        while (number := _take_varint(stream)) is not None:
            yield number - (number >> 63 << 64)


class Pprof:
    """`stacks` maps "root;leaf" to values, where these are not all 0."""

    def __init__(self, path):
        data = Path(path).read_bytes()
        self.gzipped = data.startswith(b"\x1f\x8b")
        top = parse(gzip.decompress(data) if self.gzipped else data)
        strings = [string.decode() for string in top[6]]

        def string(fields, number):
            return strings[sum(fields[number])]

        def table(number):
            return {sum(fields[1]): fields for fields in map(parse, top[number])}

        functions, locations = table(5), table(4)
        self.types = [f"{string(t, 1)}/{string(t, 2)}" for t in map(parse, top[1])]
        self.mappings = {(string(m, 5), string(m, 6), sum(m[2]), sum(m[3]), sum(m[4]))
                         for m in table(3).values()}
        self.functions = {string(f, 2): (string(f, 3), string(f, 4)) for f in functions.values()}
        self.addresses = {sum(location[3]) for location in locations.values()}
        self.location_count = len(locations)
        names = {id: [string(functions[sum(parse(line)[1])], 2) for line in location[4]] or [""]
                 for id, location in locations.items()}
        self.stacks, self.labels = {}, []
        for entry in map(parse, top[2]):
            key = ";".join(reversed([name for id in _numbers(entry[1]) for name in names[id]]))
            values = list(_numbers(entry[2]))
            if any(values):
                before = self.stacks.get(key, [0] * len(values))
                self.stacks[key] = [a + b for a, b in zip(before, values)]
            self.labels.append({string(label, 1): string(label, 2) or sum(label[3])
                                for label in map(parse, entry[3])})
