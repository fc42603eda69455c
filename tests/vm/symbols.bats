# Names in the kernel, and files on the older kernels' overlayfs.
# guest-programs: nice
# guest-modules: brd overlay
# guest-workload: burn burn.c
# guest-workload: names names.c -g
# guest-workload: impostor names.c -g -DHIDDEN=impostor
# guest-workload: names_bpf names_bpf.c

load ../e2e/common
load ../e2e/record
load ../e2e/symbols

gated='' recorder=''

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	restricted=$(cat /proc/sys/kernel/kptr_restrict)
}

teardown() {
	stop_started
	echo "$restricted" >/proc/sys/kernel/kptr_restrict
	umount merged disk 2>/dev/null || true
	rmmod overlay 2>/dev/null || true
	rmmod brd 2>/dev/null || true
}

some() {
	within "$(count "$1" <out.folded)" 3 100000 && return
	awk '{ print $NF, $0 }' out.folded | sort -rn | head -n 5
	false
}

has_open() {
	# shellcheck disable=SC2010
	ls -l "/proc/$1/fd" | grep -q "$2"
}

WRITE='dd if=/dev/zero of=/dev/ram0 bs=1M count=32 oflag=direct'

@test "modules are named, loaded before the start or after it" {
	name -F 499 -- sh -ec "insmod /modules/brd.ko rd_nr=1 rd_size=65536; $WRITE"
	some ';submit_bio[a-z_]*;.*brd_submit_bio'
	no_warning
	name -F 499 -o cpu.data -- sh -ec "$WRITE; $WRITE; $WRITE"
	some ';submit_bio[a-z_]*;.*brd_submit_bio'
	no_warning

	rmmod brd
	"$KTALLY" convert cpu.data -o out.folded 2>log
	some ';\[brd\]\+0x'
	one_warning 'no names for \[brd\]: .*only while they are loaded'
}

@test "BPF programs keep their own samples: loaded before or after the start, or gone" {
	ulimit -l unlimited # see docs/kernels.md
	start_ready names_bpf
	start_recording -F 199 -p "$gated"
	open_gate
	eventually grep -q 'done' gated.out
	end_recording
	for program in steady old first second; do
		named=";bpf_prog_[0-9a-f]+_$program(;|\$)"
		some "$named"
		within "$(share ";via_$program;" "$named" <out.folded)" 100 100
	done
}

@test "with kptr_restrict=2 there is one warning, and user stacks are intact" {
	insmod /modules/brd.ko
	echo 2 >/proc/sys/kernel/kptr_restrict
	name -F 199 -- burn faults 0 20000
	one_warning 'no names for the kernel: .*kptr_restrict'
	some '^_start;.*;main;touch;\[kernel\]\+0x'
	never 'page_fault|do_syscall'
}

@test "on overlayfs over a disk, programs are named while they run and once they have ended" {
	grep -qw ext2 /proc/filesystems || skip "this kernel has ext2 only as a module"
	insmod /modules/brd.ko rd_nr=1 rd_size=8192
	insmod /modules/overlay.ko
	mkdir disk merged upper work
	mke2fs /dev/ram0 >/dev/null
	mount -t ext2 /dev/ram0 disk
	cp "$(type -P names)" "$(type -P impostor)" disk
	mount -t overlay none -o lowerdir=disk,upperdir=upper,workdir=work merged
	touch merged/impostor
	start_gated sh -ec 'read -r _ || true; merged/impostor 0.2 go; echo half
		until [ -e again ]; do sleep 0.1; done; merged/names 0.2'
	start_recording -F 199 -p "$gated"
	open_gate
	eventually has_open "$recorder" merged/impostor
	touch go
	eventually grep -q half gated.out
	kill -STOP "$recorder"
	touch again
	wait "$gated"
	kill -CONT "$recorder"
	wait "$recorder"
	some ';visible;impostor;middle;inner'
	some "$INLINED"
	no_warning
}
