"""Dumps of native heaps, and their times."""

from case import SAME_CLOCKS, Case
from traces import *

HEAD = SAME_CLOCKS + define({1: "main;load", 2: "main;cache", 3: "main;load"})


def dumps(*each):
    return [HEAD] + [packet(heap=heap([one], index)) for index, one in enumerate(each)]


GROWING = dumps(dump(7, 100, [counters(1, 2, 2048), counters(2, 1, 1024)], "libc.malloc"),
                dump(7, 200, [counters(2, 5, 5 << 20, 1, 1 << 20)], "libc.malloc"))


class Counters(Case):
    def test_each_heap_has_its_types(self):
        parts = self.split(dumps(*(dump(7, 5, [counters(1, 3, 30, 1, 10)], name)
                                   for name in ("libc.malloc", "com.android.art", None, "../x y"))))
        self.assertEqual({name: (part.types, part.stacks["main;load"]) for name, part in parts.items()}, {
            "heap_dump.1.7.libc.malloc.pb.gz": (
                ["Total malloc count/count", "Total malloc size/bytes",
                 "Unreleased malloc count/count", "Unreleased malloc size/bytes"], [3, 30, 2, 20]),
            "heap_dump.2.7.com.android.art.pb.gz": (
                ["Total allocation count/count", "Total allocation size/bytes"], [3, 30]),
            **dict.fromkeys(["heap_dump.3.7.unknown.pb.gz", "heap_dump.4.7..._x_y.pb.gz"], (
                ["Total count/count", "Total size/bytes", "Unreleased count/count",
                 "Unreleased size/bytes"], [3, 30, 2, 20]))})

    def test_a_stack_carries_forward_and_an_unchanged_dump_gives_nothing(self):
        parts = self.split(dumps(dump(7, 1, [counters(1, 1, 10), counters(2, 1, 5)]),
                                 dump(7, 2, [counters(1, 1, 10)]),
                                 dump(7, 3, [counters(1, 4, 40, 2, 20)])))
        self.assertEqual([part.stacks for part in parts.values()], [
            {"main;load": [1, 10, 1, 10], "main;cache": [1, 5, 1, 5]},
            {"main;load": [4, 40, 2, 20], "main;cache": [1, 5, 1, 5]}])

    def test_a_sample_whose_counters_fell_is_left_out(self):
        self.expect(dumps(dump(7, 1, [counters(1, 2, 20)]),
                          dump(7, 2, [counters(1, 3, 19), counters(2, 1, 2**63)])),
                    {"main;load": [2, 20, 2, 20]}, warning="counters fell: 2")

    def test_frees_alone_do_not_change_the_java_heap_but_may_not_fall(self):
        steps = [counters(1, 2, 20, 1, 10), counters(1, 2, 20, 2, 20), counters(1, 3, 30, 1, 10)]
        self.expect(dumps(*(dump(7, time, [step], "com.android.art") for time, step in enumerate(steps))),
                    {"main;load": [2, 20]}, warning="counters fell: 1")

    def test_ids_of_one_stack_add_up_and_sums_do_not_wrap(self):
        self.expect(dumps(dump(7, 1, [counters(1, 1, 2**62), counters(3, 2, 2**62)])),
                    {"main;load": [3, 2**63 - 1, 3, 2**63 - 1]})

    def test_a_peak_has_a_count_only_with_an_interval(self):
        for interval, count in ((4096, 6), (None, 0)):
            peak = counters(1, 9, 900, 1, 100, peak_count=6, peak=600)
            self.expect(dumps(dump(7, 1, [peak], interval=interval)),
                        {"main;load": [count, 600, count, 600]})

    def test_inline_tables_come_first_and_last_one_dump(self):
        inline = heap(index=1, strings=texts(["old", "libold.so"]), frames=[frame(1, 1, 1)],
                      stacks=[stack(1, [1])], mappings=[mapping(1, [2])])
        self.expect([HEAD, packet(heap=heap([dump(7, 1, [counters(1, 1, 8)])], 0, True)),
                     packet(heap=inline), packet(heap=heap([dump(8, 2, [counters(1, 1, 9)])], 2))],
                    {"old": [1, 8, 1, 8], "main;load": [1, 9, 1, 9]})

    def test_a_dump_without_its_end_is_left_out(self):
        self.expect(GROWING[:2] + [packet(heap=heap([dump(7, 200, [counters(1, 9, 9999)])], 1, True))],
                    {"main;load": [2, 2048, 2, 2048], "main;cache": [1, 1024, 1, 1024]},
                    warning="has no end: 1")

    def test_the_profilers_troubles_only_warn(self):
        troubled = dump(7, 1, [counters(1, 1, 8)], overran=1, corrupted=1, rejected=1)
        self.expect([HEAD, packet(heap=heap([troubled], 4))], {"main;load": [1, 8, 1, 8]},
                    warning="(?s)are missing.*fell behind.*corrupted.*profiled already")


class Selection(Case):
    def test_dumps_of_one_heap_are_never_summed(self):
        self.refuse(GROWING, "process 7 has 2 dumps of its libc.malloc heap.*: 100, 200\n")
        self.refuse(GROWING, "2 dumps", "--timestamps", "100,200")
        self.refuse(dumps(*(dump(7, time, [counters(1, time, time)]) for time in range(1, 500))),
                    r"499 dumps.*: 1, 2, .* 31 \.\.\. 499\n")
        self.save(GROWING[:2])
        self.ktally("convert", "trace", "trace", "-o", "sum.pb.gz", status=1)
        self.assertIn("must not be summed", self.said)

    def test_dumps_that_repeat_too_much_are_refused_at_once(self):
        trace = dumps(*(dump(7, time, [counters(9, time, time)]) for time in range(1, 6000)))
        self.save([HEAD, packet(interned=interned(stacks=[stack(9, (1,) * 10**5)])), *trace[1:]])
        self.ktally("convert", "trace", "--split", "-o", "parts", status=1)
        self.assertIn("past the limit of 2048 MiB; select less", self.said)

    def test_timestamps_choose_a_dump_with_all_before_it(self):
        self.expect(GROWING, {"main;load": [2, 2048, 2, 2048], "main;cache": [5, 5 << 20, 4, 4 << 20]},
                    "--timestamps", "200,300", warning="no dump at time 300")
        self.refuse(GROWING, "there are: 100, 200\n", "--timestamps", "150")

    def test_heaps_and_processes_become_labels(self):
        trace = dumps(dump(7, 1, [counters(1, 2, 20, 1, 10)], "libc.malloc"),
                      dump(7, 1, [counters(2, 1, 5)], "com.android.art"),
                      dump(8, 2, [counters(1, 1, 1)], "libc.malloc"))
        whole = self.expect(trace, {"main;load": [3, 21, 2, 11], "main;cache": [1, 5, 0, 0]})
        self.assertEqual(whole.types[3], "Unreleased size/bytes")
        self.assertCountEqual([tuple(labels.values()) for labels in whole.labels],
                         [(7, "libc.malloc"), (7, "com.android.art"), (8, "libc.malloc")])
        self.assertEqual(self.convert(trace, "--pid", "8").types[3], "Unreleased malloc size/bytes")

    def test_times_go_by_the_last_snapshot_before_them(self):
        late = snapshot({COARSE: 150, BOOT: 1150})
        self.refuse(GROWING + [late], ": 100, 1200\n")
        self.refuse([GROWING[0].replace(SAME_CLOCKS, b""), *GROWING[1:], late], ": 1100, 1200\n")

    def test_times_pass_through_other_clocks_to_the_traces_own(self):
        bare = [GROWING[0].replace(SAME_CLOCKS, b""), *GROWING[1:]]
        chain = [snapshot({COARSE: 0, MONOTONIC: 10}), snapshot({MONOTONIC: 0, BOOT: 5000})]
        self.refuse(chain + bare, ": 5110, 5210\n")
        self.refuse([snapshot({BOOT: 1}, MONOTONIC)] + chain + bare, ": 110, 210\n")
        self.refuse(bare, "(?s)no clock snapshot gives their time: 2.*none of this trace's")


class Views(Case):
    def test_report_diff_and_flame_graph_are_in_bytes(self):
        first, second = (f"parts/{name}" for name in self.split(GROWING))
        self.assertRegex(self.ktally("report", second), r"(?s)Unreleased malloc size.*4\.00MiB[^\n]* cache")
        self.assertRegex(self.ktally("report", second, "--sample-type", "Total malloc size"),
                         r"5\.00MiB.* cache")
        self.assertRegex(self.ktally("report", second, "--diff", first), r"\+4\.00MiB.* cache")
        folded = self.ktally("report", second, "--diff", first, "--format", "folded")
        self.assertCountEqual(folded.splitlines(), ["main;cache 1024 4194304", "main;load 2048 2048"])
        self.ktally("convert", "trace", "--timestamps", "200", "-o", "page.html")
        page = (self.work / "page.html").read_text()
        for wanted in ('"Unreleased malloc size"', '"bytes"', "4194304"):
            self.assertTrue(wanted in page, wanted)

    def test_split_dumps_are_not_summed_or_chosen_from_in_silence(self):
        first = f"parts/{min(self.split(GROWING))}"
        self.ktally("report", "parts")
        self.assertEqual(self.said.count("heap profiles are summed"), 1)
        self.ktally("report", first, "--timestamps", "200")
        self.assertIn("is no Perfetto trace", self.said)
        self.ktally("report", first)
        self.assertEqual(self.said, "")

    def test_report_reads_a_trace(self):
        self.save(GROWING)
        self.assertRegex(self.ktally("report", "trace", "--timestamps", "200", "--diff", "trace",
                                     "--diff-timestamps", "100"), r"\+4\.00MiB.* cache")
        self.save(GROWING[:2])
        self.assertRegex(self.ktally("report", "trace", "--by", "heap"), r"3\.00KiB.* libc\.malloc")
