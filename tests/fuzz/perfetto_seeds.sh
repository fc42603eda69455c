#!/bin/bash
# Random traces of each mode, and those that the tests of the reader's rules convert.
set -euo pipefail
tests=$(dirname "$0")/../perfetto

python3 -B "$tests/random_traces.py" "$1" 2
KEEP_TRACES=$1 python3 -B -m unittest discover -q -s "$tests" -p 'test_*.py' 2>/dev/null
find "$1" -type f -size +32k -delete
