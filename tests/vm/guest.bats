# What the other files here rely on.
# guest-programs: setpriv
# guest-modules: brd

load ../e2e/common

@test "the guest has the kernel asked for, two CPUs and no network" {
	[[ $(uname -r) = "$GUEST_KERNEL".* ]]
	[ "$(nproc)" = 2 ]
	[ "$(ls /sys/class/net)" = lo ]
}

@test "ktally starts without privileges" {
	run -0 setpriv --reuid=65534 --regid=65534 --clear-groups "$KTALLY" --version
	[[ $output = 'ktally '* ]]
}

@test "a declared module loads" {
	insmod /modules/brd.ko
	grep -q '^brd ' /proc/modules
	rmmod brd
}
