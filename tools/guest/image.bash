# The guest's initramfs: a base system, and what the tests declare in "# guest-KIND:" lines.
# shellcheck shell=bash disable=SC2154 # tools/vm sets its options

BASE_PROGRAMS=(bash date gojq pkill ps)
BASE_MODULES=(dummy loop)
NEWER_SUITE=trixie

# declared KIND FILE...: what follows each "# guest-KIND:".
declared() {
	sed -n "s/^# guest-$1: *//p" "${@:2}"
}

# image_file IMAGE PATH [SOURCE]: relative paths are the checkout's, which the guest has at /ktally.
image_file() {
	local target=$1/ktally/$2
	[[ $2 != /* ]] || target=$1$2
	mkdir -p "${target%/*}"
	cp -RLT --remove-destination "${3:-$2}" "$target"
}

# image_libraries IMAGE PROGRAM...
image_libraries() {
	local library
	if is_foreign; then
		foreign_libraries "$@"
		return
	fi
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
	path=$(guest_version_of "$path")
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
	# The agent is beside ktally in a build, and in libexec in an installation.
	for name in "${KTALLY%/*}"/{.,../libexec/ktally}/ktally-agent; do
		[ -x "$name" ] || continue
		cp "$name" "$image/ktally/build/ktally-agent"
		image_libraries "$image" "$name"
		break
	done
}

# image_workload IMAGE OUTPUT SOURCE [clang] [FLAG...]: built as the end-to-end tests build theirs.
image_workload() (
	output=$1/ktally/build/workloads/$2
	if [[ $3 = *.go ]]; then
		GOARCH=$DEB_ARCH CGO_ENABLED=0 GOCACHE=$ROOT/build/go-cache \
			go build -o "$output" "tests/workloads/$3"
		exit
	fi
	if [[ $3 = *.java ]]; then
		javac -J-XX:TieredStopAtLevel=1 -proc:none -encoding UTF-8 -d "$output" \
			-sourcepath "tests/workloads/${3%/*}" "tests/workloads/$3"
		exit
	fi
	! is_foreign || export WORKLOAD_CC=$TRIPLET-gcc
	if [ "${4:-}" = clang ]; then
		export WORKLOAD_CC=clang
		set -- "${@:1:3}" --target="$TRIPLET" "${@:5}"
	fi
	# shellcheck disable=SC2317 # common.bash calls it
	bats_require_minimum_version() { :; }
	# shellcheck source=/dev/null
	. tests/e2e/common.bash
	build_workload "$output" "${@:3}" -DIN_GUEST
	image_libraries "$1" "$output"
)

# image_newer IMAGE PACKAGE...: unpacks packages of a later Debian, with all that they depend on,
# in /newer. They need that release's C library, so a test runs them with chroot.
image_newer() (
	folder=$KERNEL_CACHE/$NEWER_SUITE$ARCH_SUFFIX$(printf -- -%s "${@:2}")
	mkdir -p "$folder" "$1/newer"
	exec 9<"$folder"
	flock 9
	if [ ! -e "$folder/.complete" ]; then
		echo "vm: fetching from $NEWER_SUITE: ${*:2}" >&2
		use_suite "$folder" "$NEWER_SUITE"
		apt-get -qq -y -o Acquire::Retries=3 install --download-only --no-install-recommends \
			"${@:2}" 2>>"$folder/log" || die "cannot download them: $(<"$folder/log")"
		touch "$folder/.complete"
	fi
	for package in "$folder"/cache/archives/*.deb; do
		dpkg-deb -x "$package" "$1/newer"
	done
	rm -rf "$1"/newer/usr/share/{doc,man,locale}
	[ -e "$1/newer/lib" ] || ln -s usr/lib usr/lib64 "$1/newer"
)

# image_build IMAGE JOB TEST...
image_build() (
	local image=$1 job=$2 name words
	shift 2
	umask 022
	image_base "$image"
	mapfile -t words < <(declared packages "$@" | xargs -rn 1 && printf %s "$packages")
	((${#words[@]} == 0)) || tools/sysroot "$DEB_ARCH" --tar "${words[@]}" |
		tar -x -C "$image" --skip-old-files --keep-directory-symlink
	mapfile -t words < <(declared newer-packages "$@" | xargs -rn 1)
	((${#words[@]} == 0)) || image_newer "$image" "${words[@]}"
	for name in $(declared programs "$@"); do
		image_program "$image" "$name"
	done
	for name in $(declared files "$@"); do
		image_file "$image" "$name" "$(guest_version_of "$name")"
	done
	declared workload "$@" | sort -u | while read -ra words; do
		image_workload "$image" "${words[@]}"
	done
	[ -z "$input" ] || image_file "$image" /in "$input"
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
	echo "export GUEST_ARCH=$ARCH GUEST_KERNEL=${kernel%-*} GUEST_TAGS='$(kernel_tags "$kernel")${tag:+,$tag}'" \
		"GUEST_NAME='Linux $kernel${ARCH_SUFFIX/-/ on }' CI=${CI:-}" >"$image/etc/guest"
	(cd "$image" && find . | cpio --quiet -o -H newc -R 0:0)
}
