# Kernel lockdown, which nothing but a new boot undoes.
# guest-order: last
# bats file_tags=on_5_10

load ../e2e/common
load ../e2e/record

@test "sampling works under lockdown=integrity, and confidentiality is named as the cause" {
	cd "$BATS_TEST_TMPDIR"
	mount -t securityfs none /sys/kernel/security
	echo integrity >/sys/kernel/security/lockdown
	record --no-symbolize -e off-cpu -- sleep 0.1
	stat_of '.recorded > 0'

	echo confidentiality >/sys/kernel/security/lockdown
	umount /sys/kernel/security
	run -1 record -- true
	[[ $output = *"kernel lockdown is at 'confidentiality'"*'lockdown=integrity'* ]]
}
