"""Mappings, symbols, deobfuscation and annotations."""

import re
import subprocess

from case import Case
from traces import *

TICK = packet(sample=sample(7, 1))
ART, APK = "/apex/lib64/libart.so", "/data/app/~~x==/org.shop-y==/base.apk"


def sampled(frames, **tables):
    return [packet(flags=BEGINS, interned=interned(
        frames=frames, stacks=[stack(1, list(range(1, len(frames) + 1)))], **tables)), TICK]


class Frames(Case):
    def test_mappings_are_spelled_as_files(self):
        profile = self.expect(sampled(
            [frame(1, 1, 1, 16), frame(2, 1, 1, 32), frame(3, 1, 2), frame(4, 1, 3), frame(5, 1, 0)],
            names=texts(["f"]), parts=texts(["usr", "a.so", "/b.so", "[vdso]"]),
            build_ids=texts([b"\0\xab", "F" * 33]),
            mappings=[mapping(1, [1, 2], 1, 4096, 8192, 512), mapping(2, [3], 2), mapping(3, [4])]),
            {"f;f;f;f;f": 1})
        self.assertEqual(profile.mappings, {("/usr/a.so", "00ab", 4096, 8192, 512),
                                            ("/b.so", "F" * 33, 0, 0, 0), ("[vdso]", "", 0, 0, 0)})
        self.assertEqual(profile.location_count, 4)

    def test_names_are_demangled_as_perfetto_does_and_stay_text(self):
        names = {"_ZNSt6vectorIiSaIiEE5clearEv": "std::vector<int, std::allocator<int>>::clear()",
                 "_Z1fDn.isra.0.cold": "f(std::nullptr_t) (.isra.0.cold)", "x<y<z> >": "x<y<z> >"}
        profile = self.expect([define({1: ";".join(names)}), TICK], {";".join(names.values()): 1})
        self.assertEqual([system for system, _ in profile.functions.values()], list(names))
        self.expect(sampled([frame(1, 1, 0, 0, 1, 12)], names=texts([b"\xff<b>"]), files=texts(["f.c"])),
                    {"\ufffd<b>": 1})
        self.assertEqual(Pprof(self.work / "out.pb.gz").functions["\ufffd<b>"][1], "f.c")

    def test_symbols_match_on_path_build_id_and_address(self):
        def found(path, build_id, at, *names):
            return packet(symbols=symbols(path, build_id, [address(at, [line(name, "a.c", 3) for name in names])]))

        self.expect(sampled([frame(1, 1, 1, 16), frame(2, 1, 1, 32)], names=texts(["own"]),
                            parts=texts(["a.so"]), build_ids=texts([b"\0id"]), mappings=[mapping(1, [1], 1)])
                    + [found("/a.so", b"\0id", 16, "_Z5innerv", "outer"), found("/b.so", b"\0id", 32, "no"),
                       found("/a.so", b"\0ie", 32, "no"), found("/a.so", b"\0id", 32)],
                    {"outer;inner();own": 1})

    def test_frames_with_no_name_are_found_by_build_id(self):
        source = "int first(int x) { return x * 3; }\nint main(int n) { return first(n); }\n"
        subprocess.run(["gcc", "-xc", "-", "-no-pie", "-Wl,--build-id=0x" + "5a" * 20, "-o", "libart.so"],
                       input=source, text=True, cwd=self.work, check=True)
        listing = subprocess.check_output(["nm", self.work / "libart.so"], text=True)
        at = int(re.search(r"(\w+) T first", listing)[1], 16) + 2

        def trace(place, build_id=b"\x5a" * 20):
            return sampled([frame(1, 1, 2), frame(2, 0, 1, at)], names=texts(["run"]),
                           parts=texts([ART, APK]), build_ids=texts([build_id]),
                           mappings=[mapping(1, [1], 1, *place), mapping(2, [2])])

        mapped, in_apk = (0x7000, 0x8000, 0x1000, 0x400000), (0x7000, 0x8000, 0x91000, 0x400000)
        for place in (mapped, in_apk, ()):
            self.expect(trace(place), {"run [interp];first [common-frame]": 1}, "--symfs", ".",
                        "--annotate-frames")
        self.expect(trace(mapped, b"\x5b" * 20), {"run;": 1}, "--symfs", ".", warning="no names for")
        bare = self.expect(trace(mapped), {"run;": 1}, "--symfs", ".", "--no-symbolize")
        self.assertIn(0x7000 + at - 0x401000, bare.addresses)
        self.assertEqual(self.ktally("convert", "out.pb.gz", "--symfs", ".", "--format", "folded", "-o", "-"),
                         "run;first 1\n")


class Java(Case):
    RENAMES = packet(renames=renames("org.shop", [renamed("a", "Cart", [
        method("a", "pay"), method("b", "org.Till.open"), method("c", "put"), method("c", "add"),
        method("c", "put")])]))

    def test_methods_are_renamed_within_their_package(self):
        frames = {
            f"a.a@{APK}": "Cart.pay", f"a.b@{APK}": "org.Till.open", f"a.c@{APK}": "Cart.add | Cart.put",
            f"a.d@{APK}": "a.d", "a.a@/data/app/org.shop-1/oat/base.odex": "Cart.pay",
            f"a.a@[anon:dalvik-classes.dex extracted in memory from {APK}]": "Cart.pay",
            "a.a@/memfd:jit-cache": "Cart.pay", "a.a@/data/app/org.other-1/base.apk": "a.a",
            "a.a@/system/app/Shop.apk": "a.a",
        }
        profile = self.expect([define({1: ";".join(frames)}), TICK, self.RENAMES],
                              {";".join(frames.values()): 1})
        self.assertEqual(profile.functions["Cart.pay"][0], "a.a")

    def test_the_process_tells_the_package_that_the_path_does_not(self):
        self.expect([packet(processes=field(1, [process(7, 1010037), process(8, 10038)])),
                     packet(packages=field(1, [package("org.shop", 10037), package("org.other", 10038)])),
                     define({1: "a.a@/system/app/Shop.apk"}), TICK, packet(sample=sample(8, 1)),
                     self.RENAMES], {"Cart.pay": 1, "a.a": 1})

    def test_annotations_follow_the_stack_from_its_root(self):
        frames = [
            (f"start@{ART}", ""), ("j@/memfd:jit-zygote-cache (deleted)", " [jit]"),
            (f"start@{ART}", " [common-frame]"), ("nterp_op@/lib/libartd.so", " [common-frame-interp]"),
            ("i@/a/core.jar", " [interp]"), ("i@/a/b.apk!classes2.dex", " [interp]"),
            ("o@/a/boot.oat", " [aot]"), ("art_jni_trampoline@/a/boot.oat", " [common-frame]"),
            (f"native@{ART}", ""), (f"helper@{ART}", " [common-frame]"), ("c@/a/b.apk!lib.so", ""),
            ("@/a/boot.oat", ""),
        ]
        trace = [define({1: ";".join(given for given, _ in frames)}), TICK]
        self.expect(trace, {";".join(given.split("@")[0] + tag for given, tag in frames): 1},
                    "--annotate-frames", "--no-symbolize")
        self.expect(trace, {";".join(given.split("@")[0] for given, _ in frames): 1}, "--no-symbolize")
