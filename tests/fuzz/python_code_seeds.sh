#!/bin/bash
# A real line table, to be read as each kind, with names of each width.
set -eu

/usr/bin/python3 - "$1" <<-'END'
	import json, struct, sys

	table = json.dumps.__code__.co_linetable
	for minor, width, encoding in (9, 1, "latin-1"), (10, 2, "utf-16-le"), (11, 4, "utf-32-le"):
	    name, file = "café".encode(encoding), "a.py".encode(encoding)
	    header = struct.pack("=HI3H3B3x", 40, 183, len(name), len(file), len(table), width, width, minor)
	    with open(f"{sys.argv[1]}/3.{minor}", "wb") as seed:
	        seed.write(header + name + file + table)
END
