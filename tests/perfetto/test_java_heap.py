"""Java heap graphs."""

from random import Random

from case import Case
from random_traces import CLEANER, FIELDS, REGISTRY, THUNK, TYPES
from traces import *

LETTERS = [klass(id, name, 100 * id) for id, name in enumerate("ABCD", 1)]
A, B, C, D = range(1, 5)
TOP = "A [ROOT_JAVA_FRAME]"


def whole(objects, rooted=(1,), types=LETTERS, time=5, pid=7, **more):
    given = rooted if isinstance(rooted, list) else [roots(JAVA_FRAME, rooted)]
    return packet(time=time, graph=graph(pid, objects, given, types, **more))


class Paths(Case):
    def test_each_reachable_object_counts_once_on_a_shortest_path(self):
        profile = self.expect(whole([
            thing(1, A, 10, (2, 0, 3, 4)), thing(2, B, 20, (4, 1)), thing(3, B, 0, (5,)),
            thing(4, C, 1), thing(5, D, 2, (5,)), thing(6, D, 999, (1,))]),
            {TOP: [1, 10], f"{TOP};B": [2, 220], f"{TOP};C": [1, 1], f"{TOP};B;D": [1, 2]})
        self.assertEqual(profile.types, ["Total allocation count/count", "Total allocation size/bytes"])
        self.assertEqual(profile.mappings, set())

    def test_ties_go_as_in_a_plain_search(self):
        for seed in range(10):
            rng = Random(seed)
            ids = rng.sample(range(1, 1000), 150)
            kinds = {id: rng.randint(A, D) for id in ids}
            edges = {id: rng.sample(ids, rng.randint(0, 4)) for id in ids}
            mentions = list(dict.fromkeys(other for id in ids for other in [id] + edges[id]))
            queue = sorted(rng.sample(ids, 6), key=lambda id: (kinds[id], mentions.index(id)))
            trace = whole([thing(id, kinds[id], id, tuple(edges[id])) for id in ids], tuple(sorted(queue)))
            paths, wanted = {id: " ABCD"[kinds[id]] + " [ROOT_JAVA_FRAME]" for id in queue}, {}
            for id in queue:
                count, size = wanted.get(paths[id], (0, 0))
                wanted[paths[id]] = [count + 1, size + id]
                for child in sorted(set(edges[id]) - set(paths), key=mentions.index):
                    paths[child] = f"{paths[id]};{' ABCD'[kinds[child]]}"
                    queue.append(child)
            self.expect(trace, wanted)

    def test_an_object_rooted_twice_takes_the_preferred_type(self):
        given = [roots(THREAD_OBJECT, (1, 2, 3, 4)), roots(JNI_LOCAL, (1, 2, 3)),
                 roots(STICKY_CLASS, (1,)), roots(JNI_GLOBAL, (1, 2)), roots(JAVA_FRAME, (4, 99))]
        self.expect(whole([thing(id, id, 1) for id in (A, B, C, D)], given),
                    dict.fromkeys(["A [ROOT_STICKY_CLASS]", "B [ROOT_JNI_GLOBAL]",
                                   "C [ROOT_JNI_LOCAL]", "D [ROOT_THREAD_OBJECT]"], [1, 1]))

    def test_steps_and_spaces_carry_across_packets(self):
        first = [thing(100, A, 1, (0, 2), base=100, space=1), thing(type=B, size=2, step=2),
                 thing(type=C, size=3, step=1, space=2)]
        second = [thing(type=C, size=4, step=1, internal=(105,)), thing(type=D, size=5, step=1, space=1)]
        self.expect([whole(first, (100,), [], continued=True), whole(second, [], index=1)],
                    {TOP: [1, 1], f"{TOP};B": [1, 2], "C [ROOT_VM_INTERNAL]": [2, 7],
                     "C [ROOT_VM_INTERNAL];D": [1, 5]})

    def test_only_a_soft_reference_keeps_its_referent(self):
        for kind in (SOFT, WEAK, FINALIZER, PHANTOM):
            types = [klass(A, "A", 1, 9, (2,), kind), klass(9, "Reference", 1, 9, (2, 1)), *LETTERS[1:]]
            wanted = {TOP: [2, 2], f"{TOP};B": [1, 200]} | ({f"{TOP};C": [2, 600]} if kind == SOFT else {})
            self.expect(whole([thing(1, A, 0, (0, 2, 3)), thing(2, B), thing(3, C),
                               thing(4, A, 0, (5,), (1,)), thing(5, C)], (1, 4), types,
                              field_names=texts([REFERENT, "next"])), wanted)

    def test_native_memory_goes_to_the_cleaners_referent(self):
        def cleaner(id, next, size):
            return [thing(id, CLEANER, 0, (next, id + 1, 0, 1)), thing(id + 1, THUNK, 0, (id + 2,)),
                    thing(id + 2, REGISTRY, native=size)]

        self.expect(whole([thing(1, 1, 8), *cleaner(10, 20, 1001), *cleaner(20, 0, 50),
                           *cleaner(30, 30, 7000)], types=TYPES, field_names=texts(FIELDS)),
                    {"a [ROOT_JAVA_FRAME]": [1, 8],
                     "a [ROOT_JAVA_FRAME];[native] a [ROOT_JAVA_FRAME]": [1, 1050]})


class Dumps(Case):
    def test_each_process_and_time_is_a_dump(self):
        trace = [whole([thing(1, A, size)], pid=pid, time=time)
                 for pid, time, size in ((8, 5, 1), (7, 9, 2), (7, 6, 3))]
        self.assertEqual({name: part.stacks[TOP][1] for name, part in self.split(trace).items()},
                         {"java_heap_dump.1.7.pb.gz": 3, "java_heap_dump.2.7.pb.gz": 2,
                          "java_heap_dump.3.8.pb.gz": 1})
        self.refuse(trace, "process 7 has 2 dumps of its Java heap.*: 6, 9\n")
        self.expect(trace, {TOP: [1, 1]}, "--pid", "8")
        self.expect(trace, {TOP: [2, 3]}, "--timestamps", "5,9")

    def test_a_sequences_own_clock_may_count_in_steps(self):
        body = graph(7, [thing(1, A, 1)], [roots(JAVA_FRAME, (1,))], LETTERS)
        clocks = field(1, [clock(BOOT, 50000), clock(64, 7, True, 1000)])
        self.refuse([packet(flags=BEGINS, clocks=clocks, defaults=field(58, 64)),
                     packet(time=2, graph=body), packet(time=1), packet(time=3, graph=body),
                     packet(time=4, clock=BOOT, graph=body), packet(2, time=1, clock=64, graph=body)],
                    "(?s)gives their time: 1.*: 4, 52000, 56000\n")

    def test_an_unfinished_graph_is_used(self):
        unfinished = whole([thing(1, A, 1, (2, 3)), thing(2, 9, 2)], continued=True)
        self.expect(unfinished, {TOP: [1, 1], f"{TOP};[unknown]": [1, 2]},
                    warning="(?s)have no end.*not in the trace: 1")
        self.assertEqual(len(self.split([unfinished, whole([thing(1, A, 1)], time=6)])), 2)

    def test_a_graph_that_lost_its_roots_says_so(self):
        self.expect(whole([thing(1, A, 1)], [], index=3),
                    {"ERROR: INCOMPLETE GRAPH (try increasing buffer size)": [1, 1]},
                    warning="are missing")

    def test_classes_get_their_packages_original_names(self):
        names = ["a", "a[][]", "java.lang.Class<a[]>", "a", "a"]
        trace = whole([thing(1, 1, 1, (2, 3, 4, 5))] + [thing(id, id, id) for id in range(2, 6)],
                      types=[klass(id, name, location=max(id - 2, 1)) for id, name in enumerate(names, 1)],
                      locations=texts(["/data/app/~~x==/org.shop-y==/base.apk",
                                       "/data/app/org.other-1/base.apk", "base.apk"]))
        top = "Cart [ROOT_JAVA_FRAME]"
        self.expect([trace, packet(renames=renames("org.shop", [renamed("a", "Cart")]))],
                    {top: [1, 1], f"{top};Cart[][]": [1, 2], f"{top};java.lang.Class<Cart[]>": [1, 3],
                     f"{top};a": [1, 4], f"{top};Cart": [1, 5]})
