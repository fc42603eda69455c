# Other distributions: the self-contained executable, and the build's check of what it needs.

load common
load record

setup_file() {
	export DIST=$BATS_FILE_TMPDIR/ktally-x86_64
	[[ $KTALLY != */san/* ]] || return 0
	# This only links: the objects are those of the build under test.
	make -s -C "$ROOT" -o FORCE dist DIST_DIR="$BATS_FILE_TMPDIR"
}

setup() {
	[[ $KTALLY != */san/* ]] || skip "does not use the sanitized build"
	cd "$BATS_TEST_TMPDIR" || return
	mkdir root
	cp "$DIST" root/ktally
}

# with_kernel_files COMMAND...: runs it where there is only root/, and the kernel's /proc and /sys.
with_kernel_files() {
	mkdir -p root/{proc,sys}
	# shellcheck disable=SC2016
	unshare -m sh -ec 'mount -t proc proc root/proc; mount -t sysfs -o ro sysfs root/sys
		exec chroot root "$@"' sh "$@"
}

# claim NAME VERSION: from now on, pkg-config gives this version for the library.
claim() {
	mkdir -p pkgconfig
	printf 'Name: %s\nDescription: a stand-in\nVersion: %s\n' "$1" "$2" >"pkgconfig/$1.pc"
	export PKG_CONFIG_PATH=$PWD/pkgconfig
}

@test "it records a musl program in an empty root, and reports and converts without even /proc" {
	need_root
	need_tools musl-gcc
	WORKLOAD_CC=musl-gcc build_workload root/burn burn.c -static
	with_kernel_files /ktally record -q -F 999 --stats stats.json -o out.folded -o out.data \
		-o out.pb.gz -- /burn deep 0.3
	cd root
	accounts_add_up
	samples=$(count ';main;descend;.*bottom' <out.folded)
	within "$samples" 100 1e6

	chroot . /ktally convert out.data -o converted.folded -o converted.html
	[ "$(count ';main;descend;.*bottom' <converted.folded)" = "$samples" ]
	grep -q bottom converted.html
	LC_ALL=en_US.UTF-8 run -0 chroot . /ktally report out.pb.gz
	[[ $output = *bottom* ]]
	[ "$(stacks out.pb.gz | count ';main;descend;.*bottom')" = "$samples" ]
}

@test "it unwinds its own stacks, and says what it lacks" {
	need_root
	with_kernel_files /ktally doctor --json >findings.json
	jq -e '.checks | .sampling.works and .unwinding.works and .off_cpu.works' findings.json

	run -1 with_kernel_files /ktally agent
	[[ $output = *'the agent is a separate executable'* ]]

	build_workload burn burn.c -s
	DEBUGINFOD_URLS=file://$PWD/nothing run -0 "$DIST" record -F 999 -o out.folded -- ./burn deep 0.1
	[ "$(grep -c 'DEBUGINFOD_URLS is ignored by the self-contained' <<<"$output")" = 1 ]
}

@test "the build names each library that is too old, and compiles nothing" {
	claim libbpf 0.5.0
	claim libtracefs 1.2.5
	claim jansson 2.100
	run -2 make -s -C "$ROOT" BUILD="$PWD/build"
	[[ $output = *'libbpf 0.5.0 is too old: it must be 1.0 or later'* ]]
	[[ $output = *'libtracefs 1.2.5 is too old'* && $output != *jansson* ]]
	[ -z "$(find . -name '*.o')" ]
}

@test "and each library or tool that is missing" {
	PKG_CONFIG_LIBDIR=$PWD CLANG=./absent CC='gcc -nostdinc' run -1 "$ROOT/tools/check-requirements"
	[[ $output = *'libdw is missing: install libdw-dev'* && $output = *'clang is missing'* ]]
	[[ $output = *'libiberty is missing'* && $output != *protoc* ]]
}
