#!/usr/bin/env bats
# Python's frames in each kind of process, event and output.
# jobs: 2
# Each test has its own variables:
# shellcheck disable=SC2030,SC2031,SC2153

load common
load record
load python

setup() {
	python_setup
}

teardown() {
	script_teardown
}

@test "a command needs no flag, and nearly every stack is whole with its Python frames" {
	"$KTALLY" record -F 999 --stats stats.json -o out.folded -o out.txt -- \
		"$PYTHON" "$WORKLOADS/interpreter.py" 1 2>log
	accounts_add_up
	within "$(count '^_start;.*;<module>;main;' <out.folded)" 900 1150
	within "$(incomplete)" 0 "$(($(stat_of .taken) / 50))"
	within "$(share "main$(printf ";.*;$LOOP;delegate%.0s" 1 2 3 4 5);settle;" ';settle;' <out.folded)" \
		100 100
	grep JSONEncoder.iterencode out.txt
	no_warnings
}

@test "the timer finds every kind of stack" {
	play cpu-clock spin methods generators coroutines callback names threads forks deep
	backtraces_match
}

@test "a frame that is being entered or left never gives an impossible stack" {
	for version in 3.8 3.10 3.11 3.12 3.14t; do
		use_python "$version"
		record -F 2999 --no-lines -- "$PYTHON" -IS "$WORKLOADS/python/switching.py"
		within "$(share ';<module>;(.*;)?consume;(.*;)?relay(;|$)' ';(relay|produce)(;|$)' <out.folded)" \
			100 100
		within "$(count ';produce(;|$)' <out.folded)" 300 1500
		# In 3.12, a few in a hundred samples of this load fall between two stores of a yield.
		within "$(incomplete)" 0 $(($(stat_of .taken) / 10))
	done
}

@test "threads that have released the GIL, in zlib and in NumPy" {
	"$PYTHON" -c 'import numpy' || missing "needs python3-numpy"
	play cpu-clock compress threads
	backtraces_match
	within "$(share ';act;.*deflate' deflate <out.folded)" 100 100
	play cpu-clock numpy threads
	backtraces_match
}

@test "off-CPU: sleeps have their Python frames" {
	for version in 3.9 3.15; do
		use_python "$version"
		play off-cpu sleep methods callback threads
		backtraces_match
	done
}

@test "off-CPU: so have threads that were blocked before the recording began" {
	for version in 3.9 3.11 3.14t 3.15; do
		use_python "$version"
		record_blocked 2 "$PYTHON" "$SCENES" block threads
		backtraces_match
		loops_hold_the_frames
	done
}

@test "frame pointers alone keep Python's frames, though they lose the native ones" {
	use_python 3.12
	record_gated -e "$CALL" --unwind fp -- "$PYTHON" "$SCENES" getppid methods generators threads
	counts_match
}

@test "--runtimes none leaves the native stacks" {
	record_gated -e "$CALL" --runtimes none -- "$PYTHON" "$SCENES" getppid methods
	[ "$(count "^_start;.*;$LOOP;.*getppid" <out.folded)" = "$(wc -l <expected)" ]
	[ -z "$(backtraces)" ]
	[ "$(incomplete) $(stat_of .script_stacks.whole)" = '0 0' ]
}

# brief_runs_have_frames: 30 runs of 20 ms each.
brief_runs_have_frames() {
	# shellcheck disable=SC2016
	record -F 999 -- sh -c 'for i in $(seq 30); do "$@"; done' - "$PYTHON" -IS \
		"$WORKLOADS/python/brief.py"
	accounts_add_up
	named=$(count '^_start;.*;<module>;generate(;|$)' <out.folded)
	within "$named" 300 750
	within $((named + $(incomplete not_ready))) 500 1500
}

@test "a build's scripts, which live for 30 ms" {
	brief_runs_have_frames
}

@test "the same with libpython" {
	build_workload shop python/embedder.c -l:libpython3.11.so.1.0
	PYTHON=./shop brief_runs_have_frames
}

@test "an interpreter in a container, at a path where the host has another" {
	use_python 3.13
	# shellcheck disable=SC2016
	CONTAINER_EDIT='.process.env = ["PYTHONHOME=/opt"] |
		.mounts += [bind($runtime + "/bin/python"; "/usr/bin/python3.11")]' \
		record_in_container -e "$CALL" -- /usr/bin/python3.11 "$SCENES" getppid methods threads forks
	counts_match
}

@test "pprof, Perfetto and the page have the names, files and lines" {
	record_gated -F 999 -o out.pftrace -o out.html -- "$PYTHON" "$SCENES" spin methods names
	backtraces_match
	go tool pprof -symbolize=none -raw out.pb.gz >raw
	mapping=$(sed -n '/^Mappings/,$s/^\([0-9]*\): .* \[python\] .*/\1/p' raw)
	first=$(grep -n 'def sell' "$SCENES" | cut -d : -f 1)
	grep -E " M=$mapping Shop.sell $SCENES:[0-9:]+ s=$first(\(\))?\$" raw

	"$KTALLY" convert out.pftrace -o perfetto.folded
	for stack in ';<module>;methods;Shop.sell;Shop.sell.<locals>.wrap;act;' ';names;計算;act;'; do
		[ "$(count "$stack" <perfetto.folded)" = "$(count "$stack" <out.folded)" ]
		within "$(count "$stack" <out.folded)" 10 60
	done
	grep -qF Shop.sell out.html
}

@test "perf reads perf.data, and finds the native stacks there" {
	need_tools perf
	record_gated -F 999 -o out.data -- "$PYTHON" "$SCENES" spin methods
	perf script -i out.data -F ip,sym --no-inline >frames
	[ "$(grep -c ' _start$' frames)" = "$(count '^_start;' <out.folded)" ]
	grep -q "$LOOP" frames
}

@test "trace samples Python's frames too" {
	trace_gated "$PYTHON" "$SCENES" spin methods generators
	within "$(count ';generators;.*;delegate;.*;produce;act;' <perfetto.folded)" 10 120
	backtraces_match
}

@test "doctor -p says which version it sees, and whether it can read it" {
	use_python 3.13t
	doctor_says '^ *yes +frames of python 3\.13\.[0-9]+ free-threaded' "$PYTHON" "$SCENES" getppid
	use_python 3.7
	doctor_says '^ *no +frames of python 3\.7\.[0-9]+,' "$PYTHON" "$SCENES" getppid
}
