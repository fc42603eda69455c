#!/usr/bin/env bats
# Names and lines from jitdump files, written by a stand-in whose right answers are known.
# jobs: 2
# shellcheck disable=SC2030,SC2031

load common
load record
load agent
load script

SCENES=(plain replace move early)

setup_file() {
	build_workload "$BATS_FILE_TMPDIR/compiler" jitdump/compiler.c -fno-omit-frame-pointer
}

setup() {
	script_setup
	cp "$BATS_FILE_TMPDIR/compiler" .
}

teardown() {
	script_teardown
	agent_teardown
}

# Prints "CALLER COUNT" for each frame that has called an action, with "?" for no name.
callers() {
	stacks out.pb.gz -lines | awk '/;in_[a-z]*[ ;]/ {
		count = $NF
		sub(/;in_[a-z]*[ ;].*/, "")
		sub(/.*;/, "")
		counts[/shop\.src/ ? $0 : "?"] += count
	} END { for (caller in counts) print caller, counts[caller] }' | sort
}

# both_lines NAME LINE [COUNT]
both_lines() {
	printf '%s /srv/shop.src:%d %d\n' "$1" "$2" "${3:-1}" "$1" $(($2 + 1)) "${3:-1}"
}

# Each call of $SCENES is there once, with its name and line.
all_scenes_are_right() {
	local turn parity=(even odd)
	{
		both_lines 'even 計算' 10
		for turn in {0..7}; do
			both_lines "$(printf %s_%02d "${parity[turn % 2]}" "$turn")" $((100 + 2 * turn))
		done
		both_lines even_mover 20 3
		both_lines odd_heir 30
		both_lines even_late 40
		echo '? 4'
	} | sort | diff - <(callers)
}

# no_name_is_wrong < STACKS
no_name_is_wrong() {
	! grep -E ';even[^;]*;in_(odd|nameless)|;odd[^;]*;in_(even|nameless)'
}

# perf_record PERF_OPTION... -- COMPILER_WORD...: perf may mount tracefs, so it gets a namespace.
perf_record() {
	local options command
	need_tools perf
	split_command "$@"
	unshare -m perf record -q -g -e "$CALL" "${options[@]}" -o perf.data ./compiler "${command[@]}" </dev/null
}

convert() {
	"$KTALLY" convert "$@" -o out.pb.gz -o out.folded 2>log
}

@test "code that is replaced or moved has the name and line of its own time" {
	record_from_start -e "$CALL" --timeline -- ./compiler "${SCENES[@]}"
	all_scenes_are_right
	[ "$(count '^_start;.*;main;.*;in_' <out.folded)" = "$(stat_of .taken)" ]
	no_warnings
}

@test "the same with -p, from a file that is deleted, with the line addresses of V8 and LLVM" {
	record_gated -e "$CALL" --timeline -- ./compiler shifted delete "${SCENES[@]}"
	all_scenes_are_right
	no_warnings
}

@test "the same from a writer that keeps its records in a buffer until it ends" {
	record_gated -e "$CALL" --timeline -- ./compiler buffered "${SCENES[@]}"
	all_scenes_are_right
	no_warnings
}

@test "the same in a container, whose pid and paths are its own" {
	RUNTIME=$PWD CONTAINER_EDIT='.process.cwd = "/tmp" |
		.mounts += [{destination: "/tmp", type: "tmpfs", source: "tmpfs"}]' \
		record_in_container -e "$CALL" --timeline -- /opt/compiler "${SCENES[@]}"
	all_scenes_are_right
}

@test "the same in a time namespace" {
	record_gated -e "$CALL" --timeline -- unshare --time --monotonic 5000 ./compiler "${SCENES[@]}"
	all_scenes_are_right
}

@test "samples that were counted together across a replacement get no name, rather than one of two" {
	record_from_start -e "$CALL" -- ./compiler "${SCENES[@]}" tardy
	no_name_is_wrong <out.folded
	within "$(count ';even_tardy;' <out.folded)" 0 2
	callers >found
	grep -x 'even 計算 /srv/shop.src:11 1' found
	run ! grep -E '^(even|odd)_[0-9]+ .* ([2-9]|[0-9]{2})$' found
}

@test "a perf map beside it names other code, but none whose address the jitdump file knows" {
	mkdir tmp
	# shellcheck disable=SC2016
	record_gated -e "$CALL" --timeline -- \
		unshare -m sh -c 'mount --bind tmp /tmp && exec "$@"' sh ./compiler early mapped
	no_name_is_wrong <out.folded
	[ "$(count ';even_late;in_even' <out.folded) $(count ';odd_mapped;in_odd' <out.folded)" = '2 2' ]
}

@test "a child has its parent's names, and then its own" {
	record_from_start -e "$CALL" --timeline -- ./compiler forks
	{ both_lines even_inherited 50 2 && both_lines odd_child 60; } | diff - <(callers)
}

@test "code that may be replaced by a missing record has its name only if it is still there" {
	start_ready ./compiler stall stop
	start_recording -e "$CALL" -o out.pb.gz -p "${gated:?}"
	open_gate
	eventually grep -q '^State:.T' "/proc/$gated/status"
	end_recording
	{ both_lines even_kept 80 && echo '? 2'; } | sort | diff - <(callers)
	warned_once 'no further names for .*dump: the file is cut short'

	# Once the process is gone, a compiler that uses addresses again is not believed.
	record_from_start -e "$CALL" --timeline -- ./compiler replace stall
	run ! grep -E 'even_(kept|gone)' out.folded
	[ "$(count ';(even|odd)_[0-9]+;in_' <out.folded)" = 16 ]
}

@test "a writer that has written nothing yet gets one warning" {
	start_ready ./compiler buffered spin endless
	start_recording -F 999 -p "${gated:?}"
	open_gate
	eventually has_run_for 200
	end_recording
	within "$(count ';run;\[anon\][^;]*;in_even' <out.folded)" 50 100000
	warned_once 'jit-[0-9]+\.dump: .* has not written all of it yet'
}

# has_run_for MILLISECONDS: of CPU time, in $gated.
has_run_for() {
	(($(cut -d ' ' -f 1 "/proc/$gated/schedstat") > $1 * 1000000))
}

@test "trace" {
	trace_gated ./compiler spin replace
	stacks out.pb.gz >pprof.folded
	for profile in perfetto.folded pprof.folded; do
		no_name_is_wrong <"$profile"
		within "$(share ';(even|odd)_[0-9]+;in_' ';in_(even|odd)' <"$profile")" 100 100
	done
}

# bats test_tags=long
@test "the agent follows a growing file, and lets go of it when the process has ended" {
	need_tools curl
	make_cgroup
	start_agent
	background in_cgroup ./compiler spin endless </dev/null
	eventually spooled ';even_[0-9]+;in_even'
	eventually spooled ';odd_[0-9]+;in_odd'
	eventually pull_has_names
	open_files | grep 'jit-[0-9]*\.dump'
	echo 1 >"$CGROUP/cgroup.kill"
	eventually has_no_dump_open
	stop_agent
	"$KTALLY" convert spool -o out.folded
	no_name_is_wrong <out.folded
}

# A pull joins the stream long after the file was mapped.
pull_has_names() {
	curl -fsS -o pulled.pb.gz "${URL:?}/debug/pprof/profile?seconds=1" &&
		spooled ';(even|odd)_[0-9]+;in_' pulled.pb.gz
}

open_files() {
	find "/proc/$AGENT/fd" -printf '%l\n' 2>/dev/null || true
}

has_no_dump_open() {
	! grep -q '\.dump' < <(open_files)
}

@test "convert needs no perf inject, for perf's recordings and for ktally's" {
	perf_record -k mono -- "${SCENES[@]}"
	convert perf.data
	all_scenes_are_right
	no_warnings

	record_from_start -e "$CALL" -o own.data -- ./compiler "${SCENES[@]}"
	convert own.data
	all_scenes_are_right

	convert perf.data --no-lines
	grep -q ';even_late;' out.folded
	[ "$(callers)" = '? 32' ]

	convert perf.data --no-symbolize
	run ! grep even out.folded
}

# bats test_tags=long
@test "convert agrees with perf inject" {
	perf_record -k mono -- plain replace
	perf inject --jit -i perf.data -o injected.data
	perf script -i injected.data -F ip,sym | grep -oE '(even|odd)[ _].*' | sort | uniq -c >expected
	convert perf.data
	awk -F ';' '{ count = $NF; sub(/.* /, "", count) }
		{ for (i = 1; i < NF; i++) if ($i ~ /^(even|odd)/) while (count--) print $i }' out.folded |
		sort | uniq -c | diff expected -
	[ "$(wc -l <expected)" = 9 ]
}

@test "with another clock, convert names only the addresses that had one function" {
	perf_record -- plain replace
	convert perf.data
	{ both_lines 'even 計算' 10 && echo '? 16'; } | sort | diff - <(callers)
	warned_once "jit-[0-9]+\.dump: addresses were used again.*'perf record -k mono'"
}

@test "convert says that the file is missing or another, and finds it with --symfs" {
	perf_record -k mono -- "${SCENES[@]}"
	name=$(echo jit-*.dump)
	mkdir kept
	mv "$name" kept
	convert perf.data
	[ "$(callers)" = '? 32' ]
	warned_once "no names for .*/$name: the file was not found; .*--symfs"

	cp "kept/$name" .
	convert perf.data
	[ "$(callers)" = '? 32' ]
	warned_once 'not the one that ran'

	rm "$name"
	mkfifo "$name"
	convert perf.data
	warned_once 'not a regular file'

	convert perf.data --symfs kept
	all_scenes_are_right
}

@test "a file that is cut or damaged gives the names before the fault, and one warning" {
	perf_record -k mono -- plain early
	truncate -s -5 jit-*.dump
	convert perf.data
	{ both_lines 'even 計算' 10 && echo '? 4'; } | sort | diff - <(callers)
	warned_once 'no further names for .*dump: the file is cut short'

	head -c 64 /dev/zero | tee -a jit-*.dump >/dev/null
	convert perf.data
	grep -q ';even_late;' out.folded
	warned_once 'no further names for .*dump: the file is damaged'
}

# bats test_tags=long
@test "a later process with the same pid, which rewrites the file, lends the first no names" {
	need_tools perf
	for clock in '' -k1; do
		unshare -m perf record -q -g -e "$CALL" $clock -o perf.data \
			setarch -R unshare -pf ./compiler plain </dev/null
		# The end of a recording with an unknown clock is known to 50 ms.
		sleep 0.1
		setarch -R unshare -pf ./compiler plain </dev/null
		convert perf.data
		[ "$(callers)" = '? 2' ]
	done
}
