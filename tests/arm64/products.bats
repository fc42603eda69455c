# What passes between the two CPUs: recordings, the package and the self-contained executable.
# KTALLY is the build for x86-64. One arm64 guest does its part first.
# shellcheck disable=SC2034 # unwind.bash reads WAYS

load ../e2e/common
load ../e2e/convert
load ../e2e/unwind

KINDS='plain signal realigned'

setup_file() {
	need_root
	need_tools perf aarch64-linux-gnu-gcc
	export IN=$BATS_FILE_TMPDIR/in OUT=$ROOT/build/vm/6.1-arm64/out
	mkdir -p "$IN/empty"
	cd "$IN" || return
	build_workload x86_64 unwind/frames.c -static
	# Its segments suit pages of 64 KB, and it signs its return addresses.
	WORKLOAD_CC=aarch64-linux-gnu-gcc build_workload arm64 unwind/frames.c -static -DIN_GUEST \
		-DSECONDS=0.1 -mbranch-protection=standard
	# shellcheck disable=SC2086
	perf_record x86_64.data -F 999 --call-graph dwarf -- ./x86_64 $KINDS
	mkdir -p "symfs$IN"
	mv x86_64 "symfs$IN"
	cp "$ROOT/build/dist/ktally-arm64" empty/ktally
	cp arm64 empty
	# perf would also ask for a register of SVE, which the kernel refuses for a software event.
	KTALLY='' "$ROOT/tools/vm" -a arm64 -k 6.1 -i "$IN" -p linux-perf -c "set -ex; cd /in
		ktally convert x86_64.data --symfs symfs -o /out/x86_64.folded
		perf record -q -N --no-bpf-event -m 4M -e cpu-clock -F 499 --call-graph dwarf,8192 \
			--user-regs=$(printf x%d, {0..29})lr,sp,pc -o arm64.data -- /in/arm64 $KINDS
		gzip <arm64.data >/out/arm64.data.gz
		mkdir empty/proc empty/sys
		mount -t proc proc empty/proc
		mount -t sysfs sysfs empty/sys
		chroot empty /ktally record -F 499 -o dist.folded -- /arm64 $KINDS
		cp empty/dist.folded /out" "$ROOT/tests/vm/guest.bats"
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# check_stacks FOLDED TRAMPOLINE
check_stacks() {
	WAYS=${1%.folded}
	below plain "$MAIN" 'middle;'
	below signal "$MAIN" "${2}handler;middle;"
	below realigned "$MAIN" 'realigned;middle;'
}

@test "arm64 converts a DWARF recording of x86-64, to the same stacks as x86-64 does" {
	check_stacks "$OUT/x86_64.folded" '__restore_rt;'
	"$KTALLY" convert "$IN/x86_64.data" --symfs "$IN/symfs" -o here.folded
	diff <(grep -E ';leaf [0-9]+$' here.folded) <(grep -E ';leaf [0-9]+$' "$OUT/x86_64.folded")
}

@test "x86-64 converts a DWARF recording of arm64" {
	zcat "$OUT/arm64.data.gz" >arm64.data
	install -D "$IN/arm64" symfs/in/arm64
	"$KTALLY" convert arm64.data --symfs symfs -o arm64.folded
	check_stacks arm64.folded "$FRAME"
}

@test "the self-contained executable records in an empty root" {
	check_stacks "$OUT/dist.folded" '__kernel_rt_sigreturn;'
}

@test "the package is for arm64, and names the libraries that it needs" {
	make -s -C "$ROOT" ARCH=arm64 deb DEB_DIR="$PWD"
	[ "$(dpkg-deb -f ./*_arm64.deb Architecture)" = arm64 ]
	[[ $(dpkg-deb -f ./*.deb Depends) = *'libbpf1 (>='*'libc6 (>='*libelf1* ]]
	dpkg-deb -x ./*.deb root
	readelf -h root/usr/bin/ktally root/usr/lib/aarch64-linux-gnu/libktally.so.0 >headers
	[ "$(grep -c 'Machine: *AArch64' headers)" = 2 ]
	[ -s root/usr/share/man/man1/ktally-record.1.gz ]
	run -1 grep sysroot root/usr/lib/aarch64-linux-gnu/pkgconfig/ktally.pc
}
