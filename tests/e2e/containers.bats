#!/usr/bin/env bats
# Targets in containers of runc, and ktally itself inside PID namespaces.

load common
load record
load symbols

recorder=''
RUN=(runc --root state run --no-new-keyring)

setup_file() {
	build_names "$BATS_FILE_TMPDIR"
	build_workload "$BATS_FILE_TMPDIR/jit" names_jit.c
}

setup() {
	need_root
	need_tools runc gojq
	cd "$BATS_TEST_TMPDIR" || return
	BUILT=$BATS_FILE_TMPDIR ID=$TEST_PREFIX-$$-$RANDOM
	# The container's program has a path at which the host has another.
	PROGRAM=$PWD/app/names
	install -D "$BUILT/impostor" "$PROGRAM"
	install -D "$BUILT/full" "rootfs$PROGRAM"
	mkdir -p rootfs/{usr,tmp,run}
	ln -s usr/lib usr/lib64 usr/bin rootfs
	chmod -R a+rX rootfs
	chmod 1777 rootfs/tmp
}

teardown() {
	stop_started
	runc --root state list -q | xargs -rn1 runc --root state delete --force
}

# bundle JQ_FILTER COMMAND...: the container's root is rootfs, with the host's /usr.
bundle() {
	local filter=$1
	shift
	rm -f config.json
	runc spec
	jq --argjson args "$(printf '%s\036' "$@" | jq -Rs 'split("\u001e")[:-1]')" "
		.process.args = \$args | .process.terminal = false | .root.readonly = false |
		del(.process.rlimits, .linux.resources) |
		.mounts += [{destination: \"/usr\", source: \"/usr\", options: [\"rbind\", \"ro\"]}] |
		$filter" config.json >edited.json
	mv edited.json config.json
}

# start_container [PREFIX...]: the bundle, whose program waits for /run/go, as $target.
start_container() {
	"$@" "${RUN[@]}" -d --pid-file pid "$ID" </dev/null &>ready 3>&-
	target=$(<pid)
	eventually grep -q ready ready
}

# finish_container ARGUMENT...: records it until it ends.
finish_container() {
	start_recording -F 999 "$@"
	touch "/proc/$target/root/run/go"
	wait "$recorder"
}

# Of the samples in the program, which are a part of all: runc is sampled too.
named_rightly() {
	within "$(count "^_start;.*$INLINED" <out.folded)" 70 1000
	never impostor
}

# A command prefix: rootfs becomes the lower layer of ./merged, in a mount namespace.
overlay() {
	mkdir -p layers merged
	# shellcheck disable=SC2016
	OVERLAY=(unshare -m sh -ec 'mount -t tmpfs none layers; mkdir layers/upper layers/work
		mount -t overlay none -o "lowerdir=rootfs,upperdir=layers/upper,workdir=layers/work,$0" merged
		exec "$@"' "$1")
}

# runc starts from a copy of itself whose path is "/", and which may be gone before it is opened.
warnings() {
	grep '^ktally: warning' log | grep -v 'no names for /:' || true
}

@test "the container's own file gives the names, not the host's at that path" {
	bundle . "$PROGRAM" 0.1 /run/go
	start_container
	finish_container -p "$target"
	named_rightly
	no_warning

	bundle . "$PROGRAM"
	name -- "${RUN[@]}" "$ID-2"
	named_rightly
}

@test "overlayfs: a lower file, then one that is copied over it, with and without xino" {
	cp "$BUILT/impostor" rootfs/next
	bundle '.root.path = "merged"' sh -ec "$PROGRAM; mv /next $PROGRAM; $PROGRAM"
	for xino in on off; do
		overlay "xino=$xino"
		name -- "${OVERLAY[@]}" "${RUN[@]}" "$ID"
		within "$(count "^_start;.*$INLINED" <out.folded)" 70 130
		within "$(count '^_start;.*;visible;impostor;middle;inner' <out.folded)" 70 130
		no_warning
	done
}

@test "overlayfs: a program that is gone before ktally looks, while its container lives" {
	overlay xino=off
	bundle '.root.path = "merged"' sh -ec "
		echo ready; until [ -e /run/go ]; do sleep 0.01; done
		$PROGRAM; echo done; exec sleep 60"
	start_container "${OVERLAY[@]}"
	start_recording -F 999 -p "$target"
	kill -STOP "$recorder"
	touch "/proc/$target/root/run/go"
	eventually grep -q 'done' ready
	kill -CONT "$recorder"
	end_recording
	named_rightly
}

@test "a container that is gone before ktally looks never gets the host's names" {
	bundle . "$PROGRAM"
	unseen "${RUN[@]}" "$ID"
	within "$(count 'names\+0x' <out.folded)" 70 1000
	never impostor
	warnings | grep "no names for $PROGRAM"
}

@test "debug files are sought in the container, and its links do not lead out" {
	objcopy --add-gnu-debuglink="$BUILT/names.debug" "$BUILT/names" "rootfs$PROGRAM"
	bundle . "$PROGRAM"
	cp "$BUILT/names.debug" "rootfs$PWD/app"
	name -- "${RUN[@]}" "$ID"
	named_rightly

	# Outside, each of these leads to the right file.
	mkdir "rootfs$PWD/app/.debug"
	cp "$BUILT/names.debug" app
	ln -sf "$BUILT/names.debug" "rootfs$PWD/app/names.debug"
	ln -s "$(printf '../%.0s' {1..32})$BUILT/names.debug" "rootfs$PWD/app/.debug/names.debug"
	[ -f "rootfs$PWD/app/.debug/names.debug" ]
	name -- "${RUN[@]}" "$ID"
	within "$(count "$NAMELESS" <out.folded)" 70 1000
	never visible
}

@test "a perf map is the container's, by the pid in there, and outlives its tmpfs" {
	cp "$BUILT/jit" rootfs
	bundle '.process.user = {uid: 1000, gid: 1000} |
		.mounts += [{destination: "/tmp", type: "tmpfs", source: "none", options: ["mode=1777"]}]' /jit
	name -- "${RUN[@]}" "$ID"
	within "$(count '^_start;.*;generate_and_run;first$' <out.folded)" 70 130
	within "$(count '^_start;.*;generate_and_run;second$' <out.folded)" 70 130
	no_warning
}

@test "a container's /tmp that is a link does not lead to the host's perf maps" {
	cp "$BUILT/jit" rootfs
	mkdir outside
	echo '70000000 1000 secret' >outside/perf-1.map
	touch -d tomorrow outside/perf-1.map
	rm -r rootfs/tmp
	ln -s "$PWD/outside" rootfs/tmp
	bundle . /jit no-map
	name -- "${RUN[@]}" "$ID"
	within "$(count ';generate_and_run;\[anon\]' <out.folded)" 140 1000
	never secret
}

@test "inside a PID namespace, pids are ktally's own, also for a container further in" {
	need_tools go
	cp "$BUILT/jit" rootfs
	bundle . sh -ec "echo ready; until [ -e /run/go ]; do sleep 0.01; done; /jit; exec $PROGRAM"
	# shellcheck disable=SC2016
	timeout -s KILL 120 unshare -pf --mount-proc --kill-child bash -ec '
		"$@" -d --pid-file pid "$0" </dev/null &>ready
		KTALLY_DEBUG=1 nice -n -15 "$KTALLY" record -F 999 -p "$(<pid)" --labels pid \
			-o out.folded -o cpu.pb.gz 2>log &
		until grep -qs "^ktally: sampling" log; do kill -0 $!; sleep 0.02; done
		touch rootfs/run/go
		wait $!' "$ID" "${RUN[@]}" 3>&-
	named_rightly
	within "$(count ';generate_and_run;(first|second)$' <out.folded)" 140 260
	within "$(<pid)" 2 200
	stacks cpu.pb.gz -tagfocus="pid=$(<pid)" >own
	[ "$(count ';visible' <own)" = "$(count ';visible' <out.folded)" ]
	no_warning
}

@test "ktally in a container of its own records a command two PID namespaces down" {
	need_tools go
	cp "$KTALLY" rootfs/ktally
	bundle '.process.capabilities = (["BPF", "PERFMON", "SYS_PTRACE", "SYS_ADMIN", "SYSLOG"] |
		map("CAP_" + .) | {bounding: ., effective: ., permitted: .})' \
		unshare -pf --mount-proc /ktally record -q -F 999 --labels pid -o /out.folded -o /cpu.pb.gz -- \
		unshare -pf sh -ec "cut -d' ' -f4 /proc/self/stat >/pid; exec $PROGRAM"
	"${RUN[@]}" "$ID" </dev/null 2>log || { cat log && false; }
	cp rootfs/out.folded .
	named_rightly
	within "$(<rootfs/pid)" 2 20
	stacks rootfs/cpu.pb.gz -tagfocus="pid=$(<rootfs/pid)" >own
	[ "$(count ';visible' <own)" = "$(count ';visible' <out.folded)" ]
	no_warning
}
