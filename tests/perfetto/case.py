"""What the tests of the Perfetto reader share. KTALLY names the binary under test."""

import hashlib
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from traces import BOOT, COARSE, Pprof, snapshot

SAME_CLOCKS = snapshot({BOOT: 0, COARSE: 0})


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.work = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.trace = self.work / "trace"

    def ktally(self, *arguments, status=0, input=None):
        """Gives the output, and leaves the messages in `said`."""
        done = subprocess.run([os.environ["KTALLY"], *arguments], cwd=self.work, input=input,
                              capture_output=True, timeout=120)
        self.said = done.stderr.decode()
        self.assertEqual(done.returncode, status, self.said)
        return done.stdout.decode()

    def save(self, packets):
        data = packets if isinstance(packets, bytes) else b"".join(packets)
        self.trace.write_bytes(data)
        if "KEEP_TRACES" in os.environ:
            Path(os.environ["KEEP_TRACES"], hashlib.sha1(data).hexdigest()).write_bytes(data)

    def convert(self, packets, *flags):
        self.save(packets)
        self.ktally("convert", "trace", "-o", "out.pb.gz", *flags)
        return Pprof(self.work / "out.pb.gz")

    def split(self, packets, *flags):
        shutil.rmtree(self.work / "parts", ignore_errors=True)
        self.save(packets)
        self.ktally("convert", "trace", "--split", "-o", "parts", *flags)
        return {path.name: Pprof(path) for path in sorted((self.work / "parts").iterdir())}

    def refuse(self, packets, pattern, *flags):
        self.save(packets)
        self.ktally("convert", "trace", "-o", "refused.pb.gz", *flags, status=1)
        self.assertRegex(self.said, pattern)
        self.assertFalse((self.work / "refused.pb.gz").exists())

    def expect(self, packets, stacks, *flags, warning=None):
        """`stacks` may give a single value without its list."""
        profile = self.convert(packets, *flags)
        self.assertEqual(profile.stacks, {path: values if isinstance(values, list) else [values]
                                          for path, values in stacks.items()})
        self.assertRegex(self.said, warning or r"\A\Z")
        return profile
