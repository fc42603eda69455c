#!/usr/bin/env bats
# Names from symbol tables, DWARF and debug files.

load common
load record
load symbols

setup_file() {
	build_names "$BATS_FILE_TMPDIR"
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/{full,names,names.debug,impostor.debug} .
}

teardown() {
	stop_started
}

# with_debug_folder COMMAND...: where ./debug is /usr/lib/debug.
with_debug_folder() {
	# shellcheck disable=SC2016
	unshare -m sh -c 'mount --bind debug /usr/lib/debug && exec "$@"' sh "$@"
}

name_with_debug_folder() {
	with_debug_folder "$KTALLY" record -q -F 999 -o out.folded -- "$@" 2>log
}

@test "inlined calls, files and lines come from DWARF 4 and 5, of gcc and clang" {
	need_tools go clang
	for compiler in gcc clang; do
		for version in 4 5; do
			WORKLOAD_CC=$compiler build_workload program names.c "-gdwarf-$version"
			name -o cpu.pb.gz -- ./program
			mostly "$INLINED"
			has_lines cpu.pb.gz names.c visible hidden middle inner
			no_warning
		done
	done
}

@test "link-time optimization, and functions that the linker drops, keep their lines right" {
	need_tools go
	build_workload program names.c -g -flto -ffunction-sections -Wl,--gc-sections
	name -o cpu.pb.gz -- ./program
	has_lines cpu.pb.gz names.c visible hidden middle inner
}

@test "--no-lines leaves the functions' own names" {
	need_tools go
	name --no-lines -o cpu.pb.gz -- ./full
	mostly "$PLAIN"
	never 'middle|inner'
	go tool pprof -symbolize=none -raw cpu.pb.gz >raw
	run -1 grep -F names.c raw
}

@test "sections compressed with zlib, in both forms, and with zstd" {
	for method in zlib zlib-gnu zstd; do
		objcopy --compress-debug-sections="$method" full packed
		readelf -SW packed | grep -E '\.zdebug_info|\.debug_info .* C '
		name -- ./packed
		mostly "$INLINED"
	done
}

@test "an address outside every symbol is binary+0xoffset, not its neighbour" {
	objcopy --strip-debug --strip-symbol=hidden full names
	name -- ./names
	mostly ";main;visible;names\\+0x$(nm full | sed -n 's/^0*\(.*\) t hidden$/\1/p')(;|\$)"
	no_warning
}

@test "a debug file by debuglink: beside the binary, in .debug, and under /usr/lib/debug" {
	objcopy --add-gnu-debuglink=names.debug names
	mv names.debug kept
	mkdir debug
	for folder in . .debug "debug$(pwd -P)"; do
		install -D kept "$folder/names.debug"
		name_with_debug_folder ./names
		mostly "$INLINED"
		rm "$folder/names.debug"
	done
}

@test "a debug file by build-id, and libc's from its package" {
	install -D names.debug "debug/$(debug_path names)"
	name_with_debug_folder ./names
	mostly "$INLINED"
	[ -e "/usr/lib/debug/$(debug_path "$(gcc -print-file-name=libc.so.6)")" ] ||
		missing "needs libc6-dbg"
	name -- ./full
	mostly '^_start;__libc_start_main;__libc_start_call_main;main;'
	never '@.*GLIBC'
}

@test "a debug file with another build-id is never used, wherever it lies" {
	cp impostor.debug names.debug
	# The link's checksum is the impostor's, so only the build-id tells.
	objcopy --add-gnu-debuglink=names.debug names
	install -D impostor.debug "debug/$(debug_path names)"
	name_with_debug_folder ./names
	mostly "$NAMELESS"
	never 'impostor|visible'
}

@test "without a build-id, the link's checksum decides" {
	build_workload names names.c -g -Wl,--build-id=none
	objcopy --only-keep-debug names names.debug
	objcopy --strip-all --add-gnu-debuglink=names.debug names
	name -- ./names
	mostly "$INLINED"
	echo >>names.debug
	name -- ./names
	mostly "$NAMELESS"
}

@test "MiniDebugInfo, which leaves the exported names to .dynsym" {
	need_tools xz
	build_workload names names.c -rdynamic
	objcopy --only-keep-debug names mini
	objcopy --strip-all --keep-symbol=hidden mini
	xz mini
	objcopy --strip-all --add-section .gnu_debugdata=mini.xz names
	name -- ./names
	mostly "$PLAIN"
}

@test "DWARF that dwz has moved to a shared file" {
	need_tools dwz
	cp full other
	dwz -m common.debug -M "$PWD/common.debug" full other
	name -- ./full
	mostly "$INLINED"
	# The inlined functions' names were in it.
	cp impostor.debug common.debug
	name -- ./full
	mostly "$PLAIN"
	never impostor
}

@test "of aliases the current public name is taken, with no version; stubs are name@plt" {
	echo 'V1 {}; V2 { global: *; } V1;' >versions
	build_workload libalias.so names_aliases.c -shared -fPIC -Wl,--version-script=versions
	build_workload caller names_aliases.c -DCALLER "$PWD/libalias.so"
	nm libalias.so | grep -F 'release@@V2'
	for _ in unstripped stripped; do
		name -- ./caller
		mostly ';main;release(;|$)' 30
		mostly ';main;stub_target@plt$' 1
		never '@V|;drop|;__rel|implementation'
		strip libalias.so
	done
}

@test "debuginfod gives the debug file, and one that does not answer costs one warning" {
	need_tools debuginfod busybox nsenter curl
	mkdir served
	mv names.debug impostor.debug served
	# It listens on every address, so it gets a network that has only loopback.
	start unshare -n sh -c 'busybox ip link set lo up && exec debuginfod -d :memory: -p 8002 -F served' \
		&>server.log
	server=$!
	eventually grep -q 'started http server' server.log
	export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy='*'
	eventually nsenter -t "$server" -n curl -sfo /dev/null \
		"$DEBUGINFOD_URLS/buildid/$(build_id_of names)/debuginfo"
	nsenter -t "$server" -n "$KTALLY" record -q -F 999 -o out.folded -- ./names 2>log
	mostly "$INLINED"
	no_warning

	# Even a cache that has been given the wrong file.
	cp --remove-destination served/impostor.debug "cache/$(build_id_of names)/debuginfo"
	nsenter -t "$server" -n "$KTALLY" record -q -F 999 -o out.folded -- ./names
	mostly "$NAMELESS"

	rm -r cache
	DEBUGINFOD_URLS=http://127.0.0.1:8003 nsenter -t "$server" -n \
		"$KTALLY" record -q -F 999 -o out.folded -- ./names 2>log
	mostly "$NAMELESS"
	one_warning 'no answer from debuginfod'
}

@test "the kernel's names are those of /proc/kallsyms, also for a user who cannot load BPF" {
	need_tools setpriv
	build_workload burn burn.c
	name -o cpu.data -- ./burn syscalls 0.2
	mostly ';reader;.*;vfs_read(;|$)' 20
	"$KTALLY" convert cpu.data -o asked.folded
	setpriv --bounding-set=-bpf,-sys_admin "$KTALLY" convert cpu.data -o listed.folded
	mostly ';reader;.*;vfs_read(;|$)' 20 listed.folded
	# Another test's BPF program may be sampled, and be unloaded between the two.
	diff <(grep -v bpf asked.folded) <(grep -v bpf listed.folded)
}
