# Python's frames on the older kernels, whose verifiers and helpers differ.
# guest-programs: python3.11
# guest-files: tests/e2e/record.bash tests/e2e/script.bash tests/e2e/python.bash
# guest-files: tests/workloads/python/scenes.py
# guest-files: /usr/lib/python3.11/os.py /usr/lib/python3.11/encodings/__init__.py
# guest-files: /usr/lib/python3.11/encodings/aliases.py /usr/lib/python3.11/encodings/utf_8.py
# guest-files: /usr/lib/python3.11/functools.py /usr/lib/python3.11/collections/__init__.py
# guest-files: /usr/lib/python3.11/keyword.py /usr/lib/python3.11/operator.py
# guest-files: /usr/lib/python3.11/reprlib.py /usr/lib/python3.11/types.py
# guest-files: /usr/lib/python3.11/threading.py /usr/lib/python3.11/_weakrefset.py

load ../e2e/common
load ../e2e/record
load ../e2e/python

gated=''

WRAP="^_start;.*;$LOOP;<module>;methods;Shop.sell;Shop.sell.<locals>.wrap;act;"

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	export PYTHONHOME=/usr PYTHONUTF8=1
	PLAY=(python3.11 -SB "$SCENES")
}

teardown() {
	stop_started
}

# None needs half of the verifier's limit.
walkers_are_within_budget() {
	sed -n "s/^ktally: walker /# Linux $(uname -r): /p" log >&3
	awk '/^ktally: walker / { walkers++; if ($4 > 500000) bad++ } END { exit bad || !walkers }' log
}

# bats test_tags=on_5_10,arm64_core
@test "Python's frames are in samples of a tracepoint and of the timer" {
	record_gated -e "$CALL" -- "${PLAY[@]}" getppid methods names remade
	walkers_are_within_budget
	[ "$(stat_of .script_stacks.whole)" = "$(wc -l <expected)" ]
	[ "$(count "$WRAP" <out.folded) $(count ';names;計算;act;' <out.folded)" = '1 1' ]
	[ "$(count ';remade;job_17;act;' <out.folded)" = 1 ]

	# A guest's timer interrupts can be later than the usual 30 ms of each action.
	SPIN_SECONDS=0.3 record_gated -F 499 -- "${PLAY[@]}" spin methods
	walkers_are_within_budget
	accounts_add_up
	within "$(count "$WRAP" <out.folded)" 1 1000
}

# bats test_tags=on_5_10
@test "and in those of threads that were blocked before the recording began" {
	: >expected
	start "${PLAY[@]}" block threads </dev/null
	gated=$!
	eventually all_threads_sleep 2
	KTALLY_DEBUG=1 record -e off-cpu -d 0.5 -p "$gated" 2>log
	walkers_are_within_budget
	cat out.folded
	if [ "$GUEST_KERNEL" = 5.10 ]; then
		grep "^_start;.*;$LOOP;" out.folded
		stat_of '.script_stacks.incomplete_by_cause.old_kernel > 0'
		return
	fi
	grep ";$LOOP;Shop.sell;Shop.sell.<locals>.wrap;act;.*nanosleep" out.folded
	grep "^_start;.*;<module>;threads;Thread.join;" out.folded
}
