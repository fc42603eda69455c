#!/usr/bin/env bats
# Files that are deleted, replaced, damaged, or not what they seem.

load common
load record
load symbols

recorder=''

setup_file() {
	build_names "$BATS_FILE_TMPDIR"
	build_workload "$BATS_FILE_TMPDIR/jit" names_jit.c
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR/full" names
	cp "$BATS_FILE_TMPDIR/impostor" .
}

teardown() {
	stop_started
}

# Starts ./names as $target, which then waits for the file `go`.
start_waiting() {
	start ./names 0.1 go >ready
	target=$!
	eventually test -s ready
}

# put FILE OFFSET SIZE VALUE
put() {
	local i
	for ((i = 0; i < $3; i++)); do
		printf '%b' "\\x$(printf %02x $(($4 >> 8 * i & 255)))"
	done | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# header_of FILE SECTION: the offset of its header.
header_of() {
	local index
	index=$(readelf -SW "$1" | sed -n "s/^ *\[ *\([0-9]*\)\] $2 .*/\1/p")
	echo $(($(od -An -tu8 -j40 -N8 "$1") + 64 * index))
}

contents_of() {
	od -An -tu8 -j$(($(header_of "$1" "$2") + 24)) -N8 "$1" | tr -d ' '
}

# Records ./names in bounded memory, and expects the rest of each stack to be in order.
name_damaged() {
	command time -f %M -o peak timeout -s KILL 120 "$KTALLY" record -q -F 999 -o out.folded \
		-- ./names 0.05 2>log
	within "$(<peak)" 1 400000
	mostly ';__libc_start_main;'
}

# name_jit SCRIPT: the script runs first, with the path of the program's perf map as $map.
name_jit() {
	rm -rf tmp
	install -D "$BATS_FILE_TMPDIR/jit" tmp/jit
	# shellcheck disable=SC2016
	name -- unshare -m sh -ec 'mount --bind tmp /tmp; map=/tmp/perf-$$.map; eval "$0"
		exec /tmp/jit no-map' "$1"
}

@test "a binary deleted before the recording, or during it" {
	start_waiting
	rm names
	attach_to "$target"
	mostly "$INLINED"
	no_warning

	cp "$BATS_FILE_TMPDIR/full" names
	rm go ready
	start_waiting
	start_recording -F 999 -p "$target"
	rm names
	touch go
	wait "$recorder"
	mostly "$INLINED"
}

@test "a binary replaced while it runs keeps its own names, and so does its successor" {
	start_waiting
	mv impostor names
	attach_to "$target"
	mostly "$INLINED"
	never impostor

	cp "$BATS_FILE_TMPDIR"/{full,impostor} .
	name -- sh -ec 'mv full names; ./names; mv impostor names; ./names; rm names'
	within "$(count "$INLINED" <out.folded)" 70 130
	within "$(count ';visible;impostor;middle;inner' <out.folded)" 70 130
	no_warning
}

@test "a deleted library, and a program that only ever was in memory" {
	build_workload libnames.so names.c -g -shared -fPIC
	gcc -o names "$PWD/libnames.so"
	start_waiting
	rm libnames.so
	attach_to "$target"
	mostly "$INLINED"

	name -- /usr/bin/python3 -Sc '
import os, sys
fd = os.memfd_create("names")
os.write(fd, open(sys.argv[1], "rb").read())
os.execve(fd, ["names", "0.2"], {})' "$BATS_FILE_TMPDIR/full"
	mostly "$INLINED"
}

@test "a binary replaced before ktally has seen it gets no names, rather than the new file's" {
	# By a new inode, by the same one, and by one that may be used again.
	for replace in 'mv impostor names' 'cp impostor names' 'rm names; cp -p impostor names'; do
		cp --remove-destination "$BATS_FILE_TMPDIR/full" names
		cp "$BATS_FILE_TMPDIR/impostor" .
		unseen sh -ec "./names; $replace"
		mostly ';names\+0x' 50
		never 'impostor|visible'
		one_warning 'no names for .*/names: the file at that path is not the one that ran'
	done
}

@test "a binary that is cut short or overwritten before it is read" {
	for damage in 'truncate -s 6000 names' 'cp impostor names'; do
		cp --remove-destination "$BATS_FILE_TMPDIR/full" names
		name -- sh -ec "./names; $damage"
		mostly "$NAMELESS"
		never impostor
		one_warning 'no names for .*/names: the file was overwritten or cut short'
	done
}

@test "a debug file that shrinks and grows all the while never harms the recording" {
	cp "$BATS_FILE_TMPDIR"/names{,.debug} .
	objcopy --add-gnu-debuglink=names.debug names
	# shellcheck disable=SC2016
	start bash -c 'while :; do
		dd if="$0" of=names.debug conv=notrunc status=none; truncate -s $((RANDOM % 9000)) names.debug
	done' "$BATS_FILE_TMPDIR/names.debug"
	for _ in 1 2 3 4; do
		name_damaged
		mostly "$INLINED|$PLAIN|$NAMELESS"
		[ "$(warnings | wc -l)" -le 1 ]
	done
}

@test "a FIFO or a device in place of a binary or a debug file is not opened" {
	unseen sh -ec './names; rm names; mkfifo names'
	one_warning 'no names for .*/names: it is not a regular file'
	rm names

	cp "$BATS_FILE_TMPDIR"/names{,.debug} .
	objcopy --add-gnu-debuglink=names.debug names
	rm names.debug
	mkfifo names.debug
	mkdir .debug
	ln -s /dev/zero .debug/names.debug
	name_damaged
	mostly "$NAMELESS"
}

@test "damaged symbol tables cost that binary its names, with one warning" {
	strip --strip-debug -o sound names
	symbols=$(header_of sound .symtab)
	strings=$(header_of sound .strtab)
	while read -r offset size value problem; do
		cp sound names
		put names "$offset" "$size" "$value"
		name_damaged
		mostly "$NAMELESS"
		one_warning "no names for .*/names: .*$problem"
	done <<-END
		$((symbols + 32)) 8 $((24 << 40)) too large
		$((symbols + 24)) 8 $((1 << 62)) damaged
		$((symbols + 40)) 4 9999 damaged
		$((strings + 32)) 8 1 damaged
		40 8 $((1 << 30)) damaged
	END
}

@test "damaged DWARF costs the lines, with one warning, and the functions keep their names" {
	objcopy --compress-debug-sections=zlib names packed
	info=$(contents_of packed .debug_info)
	while read -r file offset value; do
		cp "$file" names
		put names "$offset" 8 "$value"
		name_damaged
		mostly "$PLAIN"
		one_warning 'no lines or inlined calls for .*/names'
	done <<-END
		packed $((info + 8)) $((1 << 30))
		packed $((info + 40)) -1
		$BATS_FILE_TMPDIR/full $(contents_of names .debug_info) -1
	END
}

@test "DWARF strings that lack their end are not read past their section" {
	for section in str line_str; do
		objcopy --dump-section ".debug_$section=ended" names
		tr '\0' x <ended >endless
		objcopy --update-section ".debug_$section=endless" names
	done
	name_damaged
	mostly ';main;visible;hidden;middlex[^;]*;innerx[^;]*(;|$)'
}

@test "MiniDebugInfo that inflates without end is cut off" {
	need_tools xz
	head -c 40M /dev/zero | xz -0 >bomb.xz
	objcopy --strip-all --add-section .gnu_debugdata=bomb.xz names
	name_damaged
	one_warning 'no names for .*/names: its tables are too large'
}

# shellcheck disable=SC2016
@test "a hostile perf map costs that process its generated names, with one warning" {
	while IFS='|' read -r problem script; do
		name_jit "$script"
		mostly ';main;generate_and_run;\[anon\]\+0x'
		never secret
		one_warning "no names for /tmp/perf-[0-9]+.map: .*$problem"
	done <<-'END'
		not a regular file|mkfifo $map
		link|echo 70000000 1000 secret >/tmp/other; ln -s other $map
		another user|echo 70000000 1000 secret >$map; chown 65534 $map
		too large|truncate -s 100G $map
		damaged|head -c 1M /dev/zero >$map
		damaged|echo no map at all >$map
	END
}

# shellcheck disable=SC2016
@test "in a perf map, bad lines are skipped, later ones win, and names stay text" {
	name_jit 'printf "70000000 1000 old\r\njunk\n0x70000000 0x10 a;b\033[2J\377\r\n70000100 10 last" >$map'
	mostly ';generate_and_run;a[^;]*b[^;]*$' 30
	mostly ';generate_and_run;last$' 30
	never $';old|\033'
	no_warning
}
