"""Framing, compression, sequences and the choice of a mode."""

import re
import subprocess
from random import Random

from case import SAME_CLOCKS, Case
from random_traces import MAKERS
from traces import *

TABLES = define({1: "main;work", 2: "main;rest"})


def tick(stack=1, pid=7, sequence=1, **fields):
    return packet(sequence, **{"flags": NEEDS_IDS, "sample": sample(pid, stack), **fields})


def zstd(data):
    return subprocess.run(["zstd", "-cq"], input=data, capture_output=True, check=True).stdout


class Sequences(Case):
    def test_ids_belong_to_one_sequence_until_it_begins_again(self):
        self.expect([TABLES, define({1: "other"}, 2), tick(), tick(sequence=2), tick(),
                     define({1: "later"}), tick(), tick(2)],
                    {"main;work": 2, "other": 1, "later": 1}, warning="not in the trace: 1")

    def test_the_old_field_begins_a_sequence_too(self):
        self.expect([TABLES, packet(cleared=1), define({1: "new"}, flags=None), tick()], {"new": 1})

    def test_packets_that_need_ids_wait_for_a_beginning(self):
        self.expect([tick(), TABLES, tick(), tick(dropped=4), tick(), TABLES, tick(2)],
                    {"main;work": 1, "main;rest": 1}, warning="lost earlier ones: 3")

    def test_a_beginning_makes_up_for_a_loss(self):
        self.expect([packet(flags=BEGINS, dropped=1), define({1: "a"}, flags=None), tick()],
                    {"a": 1})

    def test_a_definition_may_follow_its_use(self):
        self.expect([packet(flags=BEGINS), tick(), define({1: "late"}, flags=NEEDS_IDS)],
                    {"late": 1})

    def test_a_broken_stack_costs_its_own_samples_only(self):
        broken = interned(stacks=[stack(3), stack(4, [99]), stack(5, [8]), stack(6, [9])],
                          frames=[frame(8, 99, 1), frame(9, 1, 99)])
        self.expect([TABLES, packet(interned=broken), *map(tick, range(1, 8))],
                    {"main;work": 1, "main;rest": 1}, warning="not in the trace: 5")

    def test_losses_and_events_are_no_samples(self):
        self.expect([TABLES, tick(), packet(sample=sample(lost=12)),
                     packet(sample=sample(7, skipped=2)), packet(sample=sample(event=b""))],
                    {"main;work": 1}, warning="(?s)kernel lost: 12.*did not unwind: 1")

    def test_processes_are_labels_or_files(self):
        trace = [TABLES, tick(pid=9), tick(), tick(2), tick(pid=9)]
        whole = self.expect(trace, {"main;work": 3, "main;rest": 1})
        self.assertEqual(whole.types, ["samples/count"])
        self.assertCountEqual(whole.labels, [{"pid": 7}, {"pid": 7}, {"pid": 9}])
        parts = self.split(trace)
        self.assertEqual(list(parts), ["profile.1.pid.7.pb.gz", "profile.2.pid.9.pb.gz"])
        self.assertTrue(all(part.gzipped and not any(part.labels) for part in parts.values()))
        self.expect(trace, {"main;work": 2}, "--pid", "9", "--timestamps", "5")
        self.refuse(trace, "no CPU samples of process 8", "--pid", "8")


class Modes(Case):
    HEAP = SAME_CLOCKS + packet(heap=heap([dump(7, 5, [counters(2, 1, 10)])]))
    GRAPH = packet(graph=graph(7, [thing(1, 1, 8)], [roots(3, (1,))], [klass(1, "A")]))

    def test_several_kinds_are_listed(self):
        trace = [TABLES, self.GRAPH, tick(), self.HEAP]
        self.refuse(trace, r"CPU samples \(--mode perf\), native heap dumps \(--mode heap\), "
                           r"Java heap graphs \(--mode java-heap\)")
        self.expect(trace, {"main;work": 1}, "--mode", "perf")
        self.expect(trace, {"main;rest": [1, 10, 1, 10]}, "--mode", "heap")
        self.expect(trace, {"A [ROOT_JAVA_FRAME]": [1, 8]}, "--mode", "java-heap")

    def test_a_missing_kind_is_named(self):
        self.refuse([TABLES, tick()], "no native heap dumps; it holds CPU samples", "--mode", "heap")
        self.refuse([packet(ftrace=field(1, 0) + field(2, field(1, 5)))],
                    "Perfetto trace has no CPU samples, heap dumps or heap graphs")

    def test_empty_dumps_are_no_kind(self):
        self.expect([TABLES, packet(heap=heap([dump(7)])), tick()], {"main;work": 1})

    def test_a_trace_is_told_by_any_first_packet(self):
        for first in (field(1, b""), packet(ftrace=field(1, 0) + field(2, bytes(9000))),
                      field(1, field(2, field(1, process(1)))), field(1, field(36, b"a;b 1\n" * 9))):
            self.expect([first, TABLES, tick()], {"main;work": 1})

    def test_folded_stacks_after_a_blank_line_are_no_trace(self):
        self.expect(b"\n" + b"0" * 49 + b";h 2\n", {"0" * 49 + ";h": 2})


class Framing(Case):
    def test_compressed_packets_stand_for_their_content(self):
        many = tick() * 40000
        trace = deflated(TABLES + many) + tick(2) + packet(zstd=zstd(many) + zstd(tick(2)))
        self.expect(trace + deflated(b""), {"main;work": 80000, "main;rest": 2})

    def test_a_gzipped_trace_comes_through_a_pipe(self):
        self.assertEqual(self.ktally("convert", "-", "--format", "folded", "-o", "-",
                                     input=gzip.compress(TABLES + deflated(tick()))),
                         "main;work 1\n")

    def test_a_trace_cut_anywhere_gives_its_whole_packets(self):
        whole, last = TABLES + tick(), tick(2, ftrace=bytes(200))
        for size in (1, 2, 3, 4, len(last) - 1):
            self.expect(whole + last[:size], {"main;work": 1},
                        warning=f"cut short.*offset {len(whole)}\n")
        self.expect(gzip.compress(whole)[:-4], {"main;work": 1}, warning="cut short")

    def test_damage_is_named_with_its_offset(self):
        good = TABLES + tick()
        for bad, what in [
            (b"\0\0\0", "the start of a packet"),
            (field(2, b"x"), "the start of a packet"),
            (field(1, b"\x12\x7f"), "a packet"),
            (packet(sample=field(4, b"x")), "a CPU sample"),
            (packet(interned=b"\x2a\x05"), "a table of interned data"),
            (packet(heap=b"\xff"), "a heap dump"),
            (packet(graph=field(2, field(5, b"\x80" * 11))), "a heap graph"),
            (packet(zlib=zlib.compress(tick())[:-5]), "a compressed packet"),
            (packet(zstd=zstd(tick())[:-5]), "a compressed packet"),
            (deflated(deflated(tick())), "a compressed packet"),
            (deflated(tick()[:-1]), "the content of a compressed packet"),
        ]:
            self.refuse(good + bad + tick(), f"trace: at offset {len(good)}: {what} is damaged")

    def test_huge_packets_are_refused(self):
        self.refuse(TABLES + b"\n" + varint(2**28 + 1) + b"x", "past the limit of 256 MiB")
        self.refuse(TABLES + packet(zstd=zstd(bytes(2**20)) * 258), "inflates past the limit")

    def test_too_many_sequences_or_profiles_are_refused(self):
        numbered = (b"\n\4\x50" + varint(id) for id in range(2**14, 2**14 + 500001))
        self.refuse(numbered, "limit of 500000 packet sequences")
        self.save([TABLES, *(field(1, b"\x50\1" + field(66, sample(pid, 1))) for pid in range(65537))])
        self.ktally("convert", "trace", "--split", "-o", "parts", status=1)
        self.assertIn("65537 profiles, past the limit", self.said)

    def test_random_damage_gives_a_profile_or_a_message(self):
        rng = Random(1)
        for mode, make in MAKERS.items():
            trace = make(rng)
            for _ in range(8):
                at = rng.randrange(len(trace))
                self.save(trace[:at] + rng.randbytes(3) + trace[at + rng.choice([3, 10**6]):])
                try:
                    self.ktally("convert", "trace", "--no-symbolize", "--split", "-o", "parts")
                except AssertionError:
                    self.assertRegex(self.said, re.compile(r"^ktally.*trace: .*\n\Z", re.M))
                    self.assertNotIn("Sanitizer", self.said)
