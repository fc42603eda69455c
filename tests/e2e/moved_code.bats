# Code that changes its place with no record from perf: by mremap, outside the target cgroup, and
# by being copied to other memory.
# Each test sets its own `moved`.
# shellcheck disable=SC2030,SC2031
load common
load record

gated='' recorder=''

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	build_workload moved_code moved_code.c
	build_workload alpha.so twin.c -shared -fPIC -DNAME=alpha -DFRAME_BYTES=1024
	build_workload omega.so twin.c -shared -fPIC -DNAME=omega -DFRAME_BYTES=2048
	export BIN=$PWD
}

setup() {
	need_root
	need_tools gojq
	cd "$BATS_TEST_TMPDIR" || return
	moved=("$BIN/moved_code" "$BIN/alpha.so" "$BIN/omega.so")
}

teardown() {
	[ ! -e out.folded ] || awk '$NF > 3' out.folded | cut -c -300
	stop_started
	[ -z "${cgroup:-}" ] || eventually find "$cgroup" -depth -type d -exec rmdir {} +
}

# took PATTERN [STEPS]: whole stacks that match have the samples of so many steps, of 0.1 s each.
took() {
	within "$(count "^(_start|[_a-z]*clone3?);.*$1" <out.folded)" $((${2:-1} * 80)) $((${2:-1} * 125))
}

never() {
	[ "$(count "$1" <out.folded)" = 0 ]
}

each_has_its_own_name() {
	took ';via_first;twin_run;alpha'
	took ';via_second;twin_run;omega'
	never 'via_first.*omega|via_second.*alpha'
}

# Sets `leave` and `enter` to the steps that take a process out of $cgroup/target, and into it.
make_cgroups() {
	cgroup=$(new_cgroup)
	mkdir "$cgroup/target" "$cgroup/other"
	enter=join=$cgroup/target/cgroup.procs
	leave=join=$cgroup/other/cgroup.procs
}

# record_cgroup STEP...: the process starts inside, and stays until the recording has ended.
record_cgroup() {
	start_recording -F 999 --cgroup "$cgroup/target"
	start_ready "${moved[@]}" "$enter" exec "${moved[@]}" "$@" wait
	end_recording
	open_gate
	wait "$gated"
}

# record_command STEP...: the process stays until ktally has looked at its memory.
record_command() {
	record_lingering -F 999 -- "${moved[@]}" "$@" wait
}

# record_attached STEP...: attaches at the step `wait`.
record_attached() {
	start_ready "${moved[@]}" "$@"
	record_to_end -F 999
}

@test "mremap of one library's code over another's, in every output" {
	need_tools go perf
	record -F 999 -- "${moved[@]}" first over second
	each_has_its_own_name
	record -F 999 -o out.data -o out.pftrace -o out.pb.gz -- "${moved[@]}" first over second
	each_has_its_own_name
	stacks out.pb.gz >out.folded
	each_has_its_own_name
	for input in out.data out.pftrace; do
		"$KTALLY" convert "$input" -o "$input.folded"
		mv "$input.folded" out.folded
		each_has_its_own_name
	done
	perf script -i out.data -F ip,sym --no-inline >frames
	within "$(grep -c ' alpha$' frames)" 80 125
	within "$(grep -c ' omega$' frames)" 80 125
}

@test "mremap is followed with frame pointers, in a child, and after the process has gone" {
	record -F 999 --unwind fp -- "${moved[@]}" first over second
	within "$(count 'alpha' <out.folded)" 80 125
	within "$(count 'omega' <out.folded)" 80 125
	start_ready "${moved[@]}" wait first over child second
	record_unseen -F 999
	each_has_its_own_name
}

@test "code that mremap takes to a new address, or grows" {
	record -F 999 -- "${moved[@]}" first away second grow
	took ';via_second;twin_run;alpha'
	took ';repeat;untouched'
}

@test "a process replaces a library outside the cgroup, and returns" {
	make_cgroups
	record_cgroup first "$leave" reload "$enter" second
	each_has_its_own_name
	record_cgroup first "$leave" over "$enter" second
	each_has_its_own_name
}

@test "a process that returns to the cgroup passes its new mappings to a child" {
	make_cgroups
	record_cgroup first "$leave" reload "$enter" child second
	each_has_its_own_name
}

@test "a process calls exec outside the cgroup, before its first sample or after it" {
	make_cgroups
	build_workload fixed moved_code.c -no-pie
	build_workload renamed moved_code.c -no-pie -Dvia_second=via_renamed
	moved[0]=$PWD/fixed
	for before in first "$enter"; do
		record_cgroup "$before" "$leave" \
			exec "$PWD/renamed" "$BIN/omega.so" "$BIN/alpha.so" "$enter" second
		took ';via_renamed;twin_run;omega'
		never via_second
	done
}

@test "other code takes a library's place outside the cgroup, with no executable mmap" {
	make_cgroups
	record_cgroup first "$leave" generate "$enter" generated
	took ';via_first;twin_run;alpha'
	within "$(count 'twin_run' <out.folded)" 80 125
	within "$(count '\[anon\]' <out.folded)" 80 125
}

@test "a thread outside a threaded cgroup replaces a library" {
	make_cgroups
	echo threaded >"$cgroup/target/cgroup.type"
	echo threaded >"$cgroup/other/cgroup.type"
	record_cgroup first thread "join=$cgroup/other/cgroup.threads" reload end second
	each_has_its_own_name
}

@test "a process that returns to the cgroup and is gone before ktally looks gets no old names" {
	make_cgroups
	start_recording -F 999 --cgroup "$cgroup/target"
	start_ready "${moved[@]}" "$enter" exec "${moved[@]}" first wait "$leave" reload "$enter" second
	eventually is_idle "$recorder"
	kill -STOP "$recorder"
	open_gate
	wait "$gated"
	kill -CONT "$recorder"
	end_recording
	accounts_add_up
	within "$(stat_of .taken)" 160 300
	within "$(count alpha <out.folded)" 80 125
}

@test "a copy of a library's code keeps its names and its unwind table" {
	for how in fixed mremap memfd; do
		record_command "copy=$how" first
		took ';via_first;twin_run;alpha'
		record_attached "copy=$how" wait first
		took ';via_first;twin_run;alpha'
	done
}

@test "a copy is found in the layouts of other linkers" {
	need_tools ld.lld mold
	for flags in -fuse-ld=lld -fuse-ld=mold -Wl,-z,noseparate-code -Wl,-z,max-page-size=0x200000 \
		'-fuse-ld=lld -Wl,-z,max-page-size=0x200000'; do
		# shellcheck disable=SC2086
		build_workload laid_out.so twin.c -shared -fPIC $flags
		moved[1]=$PWD/laid_out.so
		record_attached copy=mremap wait first
		took ';via_first;twin_run;alpha'
	done
}

@test "other code in a library's place does not get its names, nor does memory that stays writable" {
	for step in foreign=fixed foreign=mremap foreign=memfd copy=writable; do
		record_command first "$step" second
		within "$(stat_of .taken)" 160 300
		took ';via_first;twin_run;alpha'
		within "$(count alpha <out.folded)" 80 125
		record_attached "$step" wait second
		within "$(stat_of .taken)" 80 150
		never alpha
	done
}

@test "in a copy of the program's own code, only the page that was changed loses its names" {
	record_command self=mremap own
	took ';main;.*;repeat;untouched'
	never patched
	record_attached self=memfd wait own
	took ';main;.*;repeat;untouched'
	never patched
}

@test "node --use-largepages=on is named like any node, from the start and with -p" {
	need_tools node
	grep -q '\[\(always\|madvise\)\]' /sys/kernel/mm/transparent_hugepage/enabled ||
		missing "needs transparent huge pages"
	work='const text = JSON.stringify(Array.from({ length: 20000 }, (_, i) => ({ i })));
		const used = () => process.cpuUsage().user + process.cpuUsage().system;
		for (const end = used() + 400000; used() < end;) JSON.parse(text)'
	record -F 999 --no-lines -- node --use-largepages=on -e "$work"
	within "$(count '^_start;.*;node::Start.*JsonParser' <out.folded)" 100 600
	within "$(share '\[anon\][^;]*$' <out.folded)" 0 10
	start_ready node --use-largepages=on -e "console.log('ready'); fs.readFileSync(0); $work"
	grep -q '^0[0-9a-f]*-[0-9a-f]* r-xp 00000000 00:00 0 *$' "/proc/$gated/maps" ||
		skip "this node does not move its code"
	record_to_end -F 999 --no-lines
	within "$(count '^_start;.*;node::Start.*JsonParser' <out.folded)" 100 600
	within "$(share '\[anon\][^;]*$' <out.folded)" 0 10
}
