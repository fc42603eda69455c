#include "base/capabilities.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static long transfer(long call, struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3])
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };

	return syscall(call, &header, sets);
}

u64 capabilities_held(void)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	transfer(SYS_capget, sets);
	return sets[0].effective | (u64)sets[1].effective << 32;
}

int capabilities_keep(u64 kept, struct ktally_error *err)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	kept &= capabilities_held();
	/* This takes CAP_SETPCAP. Without it, no_new_privs alone keeps the others out of reach. */
	for (unsigned long i = 0; i < 64; i++)
		if (!(kept & CAPABILITY(i)) && prctl(PR_CAPBSET_DROP, i))
			break;
	sets[0].permitted = sets[0].effective = (u32)kept;
	sets[1].permitted = sets[1].effective = (u32)(kept >> 32);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) || transfer(SYS_capset, sets))
		return error_errno(err, "cannot give up capabilities");
	return 0;
}
