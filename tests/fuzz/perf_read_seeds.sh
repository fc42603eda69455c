#!/bin/bash
# The files that the reader's unit tests build: every layout, byte order and kind of record.
set -euo pipefail

for test in layout proto rules simpleperf writer; do
	PERF_FILE_COPIES=$1 "${KTALLY%/*}/tests/unit/perf_${test}_test" >/dev/null 2>&1
done
