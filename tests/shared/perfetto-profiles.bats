# Random traces give the same profiles as with Perfetto's own traceconv. PERFETTO_UI is the folder
# of its UI, and PERFETTO_SEEDS the number of traces of each mode.

load ../e2e/common
load perfetto

compare() {
	need_tools python3
	need_perfetto
	python3 -B "$ROOT/tests/perfetto/compare.py" "$1" 0 "${PERFETTO_SEEDS:-5}" "${PERFETTO[@]}" conv
}

@test "native heap dumps equal traceconv's" {
	compare heap
}

@test "Java heap graphs equal traceconv's" {
	compare java-heap
}

@test "CPU samples equal traceconv's" {
	compare perf
}
