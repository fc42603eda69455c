# Which processes ktally record samples, and what their pids and addresses mean over time.
load common
load record

gated='' recorder=''

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	build_workload burn burn.c
	build_workload lifecycle lifecycle.c
	build_workload alpha twin.c -no-pie -DNAME=alpha -DFRAME_BYTES=1024
	build_workload omega twin.c -no-pie -DNAME=omega -DFRAME_BYTES=2048
	build_workload alpha.so twin.c -shared -fPIC -DNAME=alpha -DFRAME_BYTES=1024
	build_workload omega.so twin.c -shared -fPIC -DNAME=omega -DFRAME_BYTES=2048
	export BIN=$PWD PATH=$PWD:$PATH
}

setup() {
	need_root
	need_tools go gojq
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
	[ -z "${cgroup:-}" ] || eventually rmdir "$cgroup/inner" "$cgroup"
}

# took PATTERN MILLISECONDS: at 999 Hz, that much time is in whole stacks that match.
took() {
	within "$(count "^(_start|[_a-z]*clone3?);.*$1" <out.folded)" $(($2 * 8 / 10)) $(($2 * 12 / 10))
}

@test "a command's descendants are sampled, and nothing else is" {
	start burn split 60
	record -F 999 -- sh -c 'alpha 0.2 & (omega 0.2; true); wait'
	took ';alpha' 200
	took ';omega' 200
	[ "$(count ';split|record_main' <out.folded)" = 0 ]
}

@test "-p takes several processes, with their threads and later children, until they end" {
	start_gated burn threads 0.2 3
	start sh -c 'read -r _ <gate; exec alpha 0.2'
	eventually test "/proc/$!/fd/0" -ef gate
	start_recording -F 999 -p "$gated,$!"
	open_gate
	wait "$recorder"
	accounts_add_up
	took ';worker' 600
	took ';main;.*offspring' 200
	took ';alpha' 200
}

@test "--cgroup takes what is in it, below it, or moved there, and labels it" {
	cgroup=$(new_cgroup)
	mkdir "$cgroup/inner"
	start_gated burn threads 0.2 1
	echo "$gated" >"$cgroup/cgroup.procs"
	start_recording -F 999 --cgroup "$cgroup" --labels cgroup -o cpu.pb.gz
	open_gate
	sh -c 'echo $$ >"$0/inner/cgroup.procs"; exec alpha 0.2' "$cgroup"
	omega 0.2
	wait "$gated"
	end_recording
	took ';worker' 200
	took ';offspring' 200
	took ';alpha' 200
	[ "$(count omega <out.folded)" = 0 ]
	stacks cpu.pb.gz -tagfocus="cgroup=${cgroup##*/}/inner" >inner
	within "$(share ';alpha' <inner)" 90 100
}

@test "--spare-bystanders samples a command, processes and a cgroup, each once" {
	record -F 999 --spare-bystanders -- sh -c 'alpha 0.2 & omega 0.2; wait'
	took ';alpha' 200
	took ';omega' 200

	cgroup=$(new_cgroup)
	mkdir "$cgroup/inner"
	for by in pid cgroup; do
		start_gated burn threads 0.2 2
		echo "$gated" >"$cgroup/inner/cgroup.procs"
		target=(-p "$gated,$gated")
		[ $by = pid ] || target=(--cgroup "$cgroup")
		start_recording -F 999 --spare-bystanders "${target[@]}"
		open_gate
		wait "$gated"
		[ $by = pid ] || kill "$recorder"
		wait "$recorder"
		accounts_add_up
		took ';worker' 400
		took ';offspring' 200
	done
}

@test "exec of another binary at the same address" {
	[ "$(nm "$BIN/alpha" | grep twin_run)" = "$(nm "$BIN/omega" | grep twin_run)" ]
	record -F 999 -- alpha 0.3 "$BIN/omega" 0.1 "$BIN/alpha" 0.2
	took ';main;twin_run;alpha' 500
	took ';main;twin_run;omega' 100
}

@test "a pid that is used again" {
	record -F 999 --labels pid,comm -o cpu.pb.gz -- lifecycle reuse "$BIN/alpha" "$BIN/omega"
	took ';alpha' 200
	took ';omega' 200
	[ "$(stacks cpu.pb.gz -tagfocus=comm=alpha | count omega)" = 0 ]
	[ "$(stacks cpu.pb.gz -tagfocus=comm=omega | count alpha)" = 0 ]
}

@test "dlclose, and another library at the same address" {
	record -F 999 -- lifecycle reload "$BIN/alpha.so" "$BIN/omega.so"
	took ';via_first;twin_run;alpha' 200
	took ';via_second;twin_run;omega' 200
	[ "$(count 'via_first.*omega|via_second.*alpha|^\[truncated\].*(alpha|omega)' <out.folded)" = 0 ]
}

@test "a library that is replaced while the kernel drops records" {
	take_process_records
	record_lingering -F 999 -- lifecycle flood "$BIN/alpha.so" "$BIN/omega.so"
	within "$(count 'alpha' <out.folded)" 0 260
	took ';via_second;twin_run;omega' 200
}

@test "a main thread that exits before its worker, during the recording or before it" {
	record -F 999 -- lifecycle leader </dev/null
	took ';survivor' 200
	start_ready lifecycle leader
	record_to_end -F 999
	took ';survivor' 200
}

@test "vfork" {
	record -F 999 -- lifecycle vfork "$BIN/alpha"
	took ';main;lend;borrower' 200
	took ';main;lend;lender' 200
	took ';main;twin_run;alpha' 200
}

@test "a process that is gone before ktally gets to look at it" {
	start_gated sh -c 'read -r _; alpha 0.1; omega 0.1'
	record_unseen -F 999
	took ';main;twin_run;alpha' 100
	took ';main;twin_run;omega' 100
}

@test "60,000 mappings, made during the recording or before it" {
	take_process_records
	# Records may be dropped, and then ktally must read /proc while the process is there.
	record_lingering -F 999 -- lifecycle mappings linger
	accounts_add_up
	took ';main;.*crowded' 200
	start_ready lifecycle mappings
	record_to_end -F 999
	took ';main;.*crowded' 200
}

@test "a program that floods the records, and is gone before they are read, keeps its own names" {
	take_process_records
	# shellcheck disable=SC2016
	record -F 999 --ring-kb 65536 -- sh -c 'kill -STOP $PPID; lifecycle mappings; kill -CONT $PPID' </dev/null
	accounts_add_up
	stat_of '.lost_process_events > 0'
	# The C library may have been replaced for all that ktally knows, so the stacks end there.
	within "$(count '^\[truncated\];main;.*crowded' <out.folded)" 160 240
}

@test "a set-user-ID program that a target runs" {
	install -m 4755 -o 65534 "$BIN/omega" .
	record -F 999 -- alpha 0.2 "$PWD/omega" 0.3
	took ';alpha' 200
	took ';omega' 300
}

@test "libraries that a set-group-ID program loads later keep their own names" {
	install -m 2755 -g 65534 "$BIN/lifecycle" .
	record -F 999 -- ./lifecycle reload "$BIN/alpha.so" "$BIN/omega.so"
	# Each has 200 samples. The kernel sends no records of this process until ktally has noticed it,
	# and a library that comes and goes before then has no names.
	[ "$(count 'via_first.*omega|via_second.*alpha' <out.folded)" = 0 ]
	within "$(count ';via_first;twin_run;alpha' <out.folded)" 100 260
	within "$(count ';via_second;twin_run;omega' <out.folded)" 100 260
}

@test "two recordings of one process do not disturb each other" {
	record -F 999 -- "$KTALLY" record -q -F 999 -o inner.folded -- alpha 0.3
	took ';alpha' 300
	within "$(count '^_start;.*;alpha' <inner.folded)" 240 360
}
