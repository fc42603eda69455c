# The guest's initramfs: a base system, and what the tests declare in "# guest-KIND:" lines.
# shellcheck shell=bash

BASE_PROGRAMS=(bash date gojq pkill ps)
BASE_MODULES=(dummy loop)

# declared KIND FILE...: what follows each "# guest-KIND:".
declared() {
	sed -n "s/^# guest-$1: *//p" "${@:2}"
}

# image_file IMAGE PATH: relative paths are the checkout's, which the guest has at /ktally.
image_file() {
	local target=$1/ktally/$2
	[[ $2 != /* ]] || target=$1$2
	mkdir -p "${target%/*}"
	cp -RLT --remove-destination "$2" "$target"
}

# image_libraries IMAGE PROGRAM...
image_libraries() {
	local library
	# ldd fails for scripts and static programs, which need nothing.
	for library in $(ldd "${@:2}" 2>/dev/null | awk '/\(0x/ && $(NF - 1) ~ /^\// { print $(NF - 1) }' | sort -u); do
		[ -e "$1$library" ] || image_file "$1" "$library"
	done
}

# image_program IMAGE NAME_OR_PATH: takes the place of busybox's program of that name.
image_program() {
	local path
	path=$(PATH=/usr/bin:/usr/sbin:/bin:/sbin:$PATH type -P "$2") ||
		die "the guest needs $2: run 'sudo tools/bootstrap packages'"
	cp -L --remove-destination "$path" "$1/usr/bin/${2##*/}"
	image_libraries "$1" "$path"
}

image_base() {
	local image=$1 name
	mkdir -p "$image"/{usr/{bin,lib,lib64},dev,etc,proc,run,sys,tmp,out,ktally/build/workloads}
	chmod 755 "$image"
	chmod 1777 "$image"/{tmp,out}
	ln -s usr/bin usr/lib usr/lib64 "$image"
	ln -s bin "$image/sbin"
	ln -s bin "$image/usr/sbin"
	for name in $(busybox --list); do
		ln -s busybox "$image/usr/bin/$name"
	done
	for name in busybox bats "${BASE_PROGRAMS[@]}"; do
		image_program "$image" "$name"
	done
	for name in /usr/lib/bats-core /usr/libexec/bats-core tests/vm tests/e2e/*.bash; do
		image_file "$image" "$name"
	done
	printf '%s\n' root:x:0:0::/:/bin/bash nobody:x:65534:65534::/tmp:/bin/bash >"$image/etc/passwd"
	printf '%s\n' root:x:0: nogroup:x:65534: >"$image/etc/group"
	echo '127.0.0.1 localhost' >"$image/etc/hosts"
	cp tools/guest/init "$image/init"
	cp "$KTALLY" "$image/ktally/build/ktally"
	ln -s /ktally/build/ktally "$image/usr/bin/ktally"
	image_libraries "$image" "$KTALLY"
}

# image_workload IMAGE OUTPUT SOURCE [FLAG...]: built as the end-to-end tests build theirs.
image_workload() (
	output=$1/ktally/build/workloads/$2
	# shellcheck disable=SC2317 # common.bash calls it
	bats_require_minimum_version() { :; }
	# shellcheck source=/dev/null
	. tests/e2e/common.bash
	build_workload "$output" "${@:3}"
	image_libraries "$1" "$output"
)

# image_build IMAGE JOB TEST...
image_build() (
	local image=$1 job=$2 name words
	shift 2
	umask 022
	image_base "$image"
	for name in $(declared programs "$@"); do
		image_program "$image" "$name"
	done
	for name in $(declared files "$@"); do
		image_file "$image" "$name"
	done
	declared workload "$@" | sort -u | while read -ra words; do
		image_workload "$image" "${words[@]}"
	done
	printf '%s\n' "$job" >"$image/job"
)

# image_pack IMAGE KERNEL TEST...: adds what depends on the kernel, and prints the archive.
image_pack() {
	local image=$1 kernel=$2 name
	shift 2
	install -d -m 755 "$image/modules"
	for name in "${BASE_MODULES[@]}" $(declared modules "$@"); do
		kernel_module "$kernel" "$name" >"$image/modules/$name.ko"
	done
	echo "export GUEST_KERNEL=$kernel CI=${CI:-}" >"$image/etc/guest"
	(cd "$image" && find . | cpio --quiet -o -H newc -R 0:0)
}
