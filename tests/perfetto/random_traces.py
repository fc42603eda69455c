"""Seeded random traces, within what Perfetto v47 and later versions agree on.

Usage: random_traces.py FOLDER COUNT
"""

import sys
from random import Random

from traces import *

PATHS = [
    "/system/lib64/libc.so", "/apex/com.android.art/lib64/libart.so", "/memfd:jit-cache (deleted)",
    "/data/app/~~xyz==/org.shop-abc==/base.apk", "/data/app/org.other-1/oat/arm64/base.odex",
    "/system/framework/boot.vdex", "/system/framework/boot.oat", "/apex/lib/libartd.so",
    "/system/framework/core.jar", "/memfd:jit-zygote-cache",
]
NAMES = [
    "", "main", "malloc", "art_jni_trampoline", "nterp_helper", "ExecuteSwitchImplAsm", "a.a", "a.b",
    "b.a", "_ZN3art11interpreter7ExecuteEv", "_ZN4shop4Cart3addEi.llvm.77", "NterpGetField",
    "_ZNSt6vectorIiSaIiEE7reserveEm", "caf\u00e9", "org.shop.Cart.total",
]
RENAMES = renames("org.shop", [
    renamed("a", "org.shop.Order", [method("a", "pay"), method("b", "org.shop.Till.open")]),
    renamed("b", "org.shop.Item", [method("a", "price")]),
])


def build_id(path):
    return bytes([PATHS.index(path) + 200] * 20)


def random_tables(rng, stack_count):
    """The arguments of interned(), and the ids of its stacks, which are all distinct."""
    parts = list(dict.fromkeys(part for path in PATHS for part in path.split("/")[1:]))
    names = dict(zip(rng.sample(range(1000, 2**40), len(NAMES)), NAMES))
    # Names, parts and build-ids get ids apart, so that they can be one table too.
    places = rng.sample([(name, path) for name in names for path in range(len(PATHS))], 40)
    stacks = sorted({tuple(rng.choices(range(1, 41), k=rng.randint(1, 12)))
                     for _ in range(stack_count)})
    ids = rng.sample(range(1, 10 * stack_count), len(stacks))
    return dict(
        names=[text(*item) for item in names.items()],
        parts=texts(parts),
        build_ids=[text(100 + i, build_id(path)) for i, path in enumerate(PATHS)],
        mappings=[mapping(i + 1, [parts.index(part) + 1 for part in path.split("/")[1:]], 100 + i,
                          (i + 1) << 20, (i + 2) << 20, 4096 * i) for i, path in enumerate(PATHS)],
        frames=[frame(id, name, path + 1, 2**16 + 16 * list(names).index(name))
                for id, (name, path) in enumerate(places, 1)],
        stacks=[stack(id, list(frames)) for id, frames in zip(ids, stacks)],
    ), ids


def random_symbols(rng):
    return packet(symbols=symbols(PATHS[0], build_id(PATHS[0]), [
        address(2**16 + 16 * i, [line(f"found{i}_{depth}", "found.c", depth + 1)
                                 for depth in range(rng.randint(1, 3))])
        for i in rng.sample(range(len(NAMES)), 8)]))


def join(rng, head, sequences, tail):
    """Interleaves the sequences' packets, and compresses some runs of them."""
    order = [i for i, packets in enumerate(sequences) for _ in packets]
    rng.shuffle(order)
    streams = list(map(iter, sequences))
    packets, out = [next(streams[i]) for i in order] + tail, head
    while packets:
        count = rng.randint(1, 8)
        run, packets = b"".join(packets[:count]), packets[count:]
        out += deflated(run) if rng.random() < 0.3 else run
    return out


def perf_trace(rng):
    sequences, time = [], 10**6
    for sequence in range(2, rng.randint(4, 6)):
        packets = []
        for _ in range(rng.randint(1, 3)):
            tables, ids = random_tables(rng, 25)
            packets.append(packet(sequence, flags=BEGINS, interned=interned(**tables),
                                  defaults=field(58, MONOTONIC)))
            for _ in range(rng.randint(20, 120)):
                pid, luck, time = rng.choice([40, 50, 60]), rng.random(), time + 10
                body = sample(pid, 10**6 if luck < 0.03 else rng.choice(ids), pid + rng.randrange(3),
                              0, 2, time)
                packets.append(packet(sequence, time=time, flags=NEEDS_IDS,
                                      dropped=1 if luck > 0.995 else None,
                                      sample=sample(cpu=0, lost=3) if 0.5 < luck < 0.52 else body))
        sequences.append(packets)
    return join(rng, snapshot({BOOT: 5000, MONOTONIC: 1000}), sequences,
                [random_symbols(rng), packet(renames=RENAMES)])


def heap_sequence(rng, sequence, pid):
    tables, ids = random_tables(rng, 40)
    inline = rng.random() < 0.3
    names = rng.sample(["libc.malloc", "com.android.art", "pool", None], rng.randint(1, 3))
    at_peak, interval = rng.random() < 0.2, rng.choice([None, 4096])
    packets = [packet(sequence, time=1, cleared=1, interned=None if inline else interned(**tables))]
    totals = {id: [2, 64, 0, 0] for id in ids}

    def step(id):
        for at in (0, 2):
            count = rng.choice([0, 0, 2, 8])
            totals[id][at] += count
            totals[id][at + 1] += count * rng.choice([16, 2**33])
        values = totals[id] if rng.random() < 0.95 else [value // 2 for value in totals[id]]
        return counters(id, peak_count=values[0], peak=values[1]) if at_peak else counters(id, *values)

    for number in range(1, rng.randint(2, 5)):
        time = 10000 * number + sequence
        pieces = [dict(dumps=[dump(pid, time, [step(id) for id in ids[i::len(names)][half::2]
                                               if rng.random() < 0.7], name, interval)])
                  for i, name in enumerate(names) for half in range(2)]
        if inline:
            rng.choice(pieces).update(
                strings=tables["names"] + tables["parts"] + tables["build_ids"],
                **{key: tables[key] for key in ("mappings", "frames", "stacks")})
        for piece in pieces:
            packets.append(packet(sequence, time=time, heap=heap(
                index=len(packets) - 1, continued=piece is not pieces[-1], **piece)))
    return packets


def heap_trace(rng):
    sequences = [heap_sequence(rng, 2 + i, 40 + i) for i in range(rng.randint(1, 3))]
    head = snapshot({BOOT: 1500, COARSE: 1000}) + snapshot({BOOT: 29000, COARSE: 25000})
    return join(rng, head, sequences, [random_symbols(rng), packet(renames=RENAMES)])


FIELDS = [REFERENT, "sun.misc.Cleaner.next", "sun.misc.Cleaner.thunk",
          "libcore.util.NativeAllocationRegistry$CleanerThunk.this$0", "int a.left", "a.right"]
PLAIN = ["a", "b", "a[]", "java.lang.Class<b[][]>", "org.shop.Cart", "java.lang.String"]
REFERENCE, WEAK_TYPE, CLEANER, THUNK, REGISTRY = range(len(PLAIN) + 1, len(PLAIN) + 6)
TYPES = [klass(i, name, 8 * i, kind=ARRAY if name.endswith("]") else NORMAL, fields=(5, 6),
               location=1) for i, name in enumerate(PLAIN, 1)] + [
    klass(REFERENCE, "java.lang.ref.Reference", 24, fields=(5, 1), kind=NORMAL, location=2),
    klass(WEAK_TYPE, "java.lang.ref.WeakReference", 24, REFERENCE, kind=WEAK, location=2),
    klass(CLEANER, "sun.misc.Cleaner", 36, REFERENCE, (2, 3), PHANTOM, 2),
    klass(THUNK, "libcore.util.NativeAllocationRegistry$CleanerThunk", 24, fields=(4,),
          kind=NORMAL, location=2),
    klass(REGISTRY, "libcore.util.NativeAllocationRegistry", 32, kind=NORMAL, location=2),
]


def random_objects(rng, count, root_count):
    """{id: arguments of thing()}. Each object has one shortest path: versions break ties apart."""
    depths = {id: 0 for id in range(1, root_count + 1)}
    objects = {id: dict(type=rng.randint(1, len(PLAIN)), size=rng.choice([None, 16, 2**32]),
                        targets=[]) for id in range(1, count + 1)}
    for id in range(root_count + 1, count - 10):
        parent = rng.randrange(max(1, id - 30), id)
        depths[id] = depths[parent] + 1
        objects[parent]["targets"].append(id)
    for _ in range(count):
        owner, target = rng.randint(1, count), rng.randint(1, count)
        if depths.get(target, count) <= depths.get(owner, count):
            objects[owner]["targets"].append(rng.choice([target, target, 0]))
    for entry in objects.values():
        rng.shuffle(entry["targets"])
        if len(entry["targets"]) > 2 or rng.random() < 0.5:
            entry["fields"] = tuple(rng.choice([5, 6]) for _ in entry["targets"])
    for id in range(count + 1, count + 33, 4):
        objects[rng.randint(1, count)].setdefault("later", []).extend([id, id + 1])
        objects[id] = dict(type=WEAK_TYPE, targets=[0, rng.randint(1, count)])
        objects[id + 1] = dict(type=CLEANER, targets=[rng.choice([0, 0, id + 1]), id + 2, 0,
                                                      rng.randint(1, count)])
        objects[id + 2] = dict(type=THUNK, targets=[id + 3])
        objects[id + 3] = dict(type=REGISTRY, targets=[], native=rng.randint(0, 10**6))
    for entry in objects.values():
        if later := entry.pop("later", None):
            entry["targets"] += later
            entry["fields"] = (5,) * len(entry["targets"])
    return objects


def graph_packets(rng, sequence, pid, time):
    root_count = rng.randint(1, 8)
    objects = list(random_objects(rng, rng.randint(30, 250), root_count).items())
    rng.shuffle(objects)
    last, written, base = 0, [], 0x7000
    for id, entry in objects:
        shift = rng.choice([0, base])
        entry["targets"] = tuple(target and target + base - shift for target in entry["targets"])
        place = dict(step=id + base - last) if 0 < last < id + base else dict(id=id + base)
        written.append(thing(base=shift or None, **place, **entry))
        last = id + base
    pieces = [dict(objects=written[at:at + 50]) for at in range(0, len(written), 50)]
    for id in range(1, root_count + 1):
        rng.choice(pieces).setdefault("roots", []).extend(
            roots(kind, (id + base,)) for kind in rng.sample(range(15), rng.randint(1, 3)))
    pieces.append(dict(types=TYPES, field_names=texts(FIELDS),
                       locations=texts([PATHS[3], PATHS[8]])))
    return [packet(sequence, time=time,
                   graph=graph(pid, index=index, continued=piece is not pieces[-1], **piece))
            for index, piece in enumerate(pieces)]


def java_trace(rng):
    sequences = [[written for number in range(1, rng.randint(2, 3))
                  for written in graph_packets(rng, 2 + i, 40 + i, 1000 * number + i)]
                 for i in range(rng.randint(1, 3))]
    return join(rng, snapshot({BOOT: 0}), sequences, [packet(renames=RENAMES)])


MAKERS = {"perf": perf_trace, "heap": heap_trace, "java-heap": java_trace}

if __name__ == "__main__":
    for mode, make in MAKERS.items():
        for seed in range(int(sys.argv[2])):
            Path(sys.argv[1], f"{mode}.{seed}.pftrace").write_bytes(make(Random(seed)))
