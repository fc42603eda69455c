#!/bin/bash
# The sound image: an interpreted frame, a call, a leaf between points and in a loop, and a stub.
set -eu

for frame in 05 50 54 71 80; do
	{ printf '%b' "\\x$frame" && head -c 600 /dev/zero; } >"$1/$frame"
done
