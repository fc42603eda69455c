#!/bin/bash
# Tables with every field and class that ktally asks for. All that they point to is the number 2.
set -eu

/usr/bin/python3 - "$(dirname "$0")/../../user/runtimes/java/vm.c" "$1/tables" <<-'END'
	import re, struct, sys

	TWOS, TEXT, FIELDS, TYPES = 128, 256, 4096, 12288
	names = {n for s in re.findall(r'"([A-Za-z][^"/]*)"', open(sys.argv[1]).read()) for n in s.split()}
	text, fields, types = bytearray(), b"", b""

	def string(word):
	    word = word.encode() + b"\0"
	    if word not in text:
	        text.extend(word)
	    return TEXT + text.index(word)

	for name in sorted(names):
	    owner, _, field = name.rpartition("::")
	    value = {"_last_Java_pc": 8, "_last_Java_fp": 16}.get(field, 0)
	    if owner in ("AbstractInterpreter", "Threads", "CodeCache", "StubRoutines"):
	        value = TWOS
	    if owner:
	        fields += struct.pack("=5Q", string(owner), string(field), string("int"), 0, value)
	    else:
	        types += struct.pack("=2Q", string(name), 16)
	exports = struct.pack("=12Q", FIELDS, 40, 0, 8, 16, 24, 32, 32, TYPES, 16, 0, 8)
	memory = exports.ljust(TWOS, b"\0") + struct.pack("=Q", 2) * 16 + text
	with open(sys.argv[2], "wb") as seed:
	    seed.write((memory.ljust(FIELDS, b"\0") + fields).ljust(TYPES, b"\0") + types + bytes(16))
END
