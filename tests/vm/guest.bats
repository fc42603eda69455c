# What the other files here rely on.
# guest-programs: setpriv
# guest-modules: brd

load ../e2e/common

@test "the guest has the kernel asked for, two CPUs and no network" {
	[[ $(uname -r) = "$GUEST_KERNEL".* ]]
	[ "$(nproc)" = 2 ]
	[ "$(ls /sys/class/net)" = lo ]
}

# bats test_tags=not_on_6_12
@test "ktally starts without privileges" {
	run -0 setpriv --reuid=65534 --regid=65534 --clear-groups "$KTALLY" --version
	[[ $output = 'ktally '* ]]
}

# bats test_tags=not_on_6_12
@test "a declared module loads" {
	insmod /modules/brd.ko
	grep -q '^brd ' /proc/modules
	rmmod brd
}
