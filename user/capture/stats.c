#include "capture/stats.h"

const char *loss_cause_name(enum loss_cause cause)
{
	static const char *const names[LOSS_CAUSE_COUNT] = {
		[LOSS_MAP_FULL] = "map_full",
		[LOSS_RING_FULL] = "ring_full",
		[LOSS_NESTED] = "nested",
		[LOSS_RING_BUSY] = "ring_busy",
	};

	return names[cause];
}

const char *withheld_cause_name(enum withheld_cause cause)
{
	static const char *const names[WITHHELD_CAUSE_COUNT] = {
		[WITHHELD_THROTTLED] = "throttled",
		[WITHHELD_RECURSION] = "recursion",
		[WITHHELD_UNFINISHED] = "unfinished",
	};

	return names[cause];
}

const char *stack_end_name(enum stack_end end)
{
	static const char *const names[STACK_END_COUNT] = {
		[STACK_WHOLE] = "whole",	 [STACK_TOO_DEEP] = "too_deep",
		[STACK_NO_RULE] = "no_rule",	 [STACK_UNREADABLE] = "unreadable",
		[STACK_BAD_FRAME] = "bad_frame", [STACK_UNVERIFIED] = "unverified",
		[STACK_RING_FULL] = "ring_full", [STACK_QUEUE_FULL] = "queue_full",
		[STACK_RING_BUSY] = "ring_busy",
	};

	return names[end];
}

const char *script_end_name(enum script_end end)
{
	static const char *const names[SCRIPT_END_COUNT] = {
		[SCRIPT_WHOLE] = "whole",	  [SCRIPT_UNKNOWN_VERSION] = "unknown_version",
		[SCRIPT_NOT_READY] = "not_ready", [SCRIPT_BAD_FRAME] = "bad_frame",
		[SCRIPT_RING_FULL] = "ring_full", [SCRIPT_UNNAMED] = "unnamed",
		[SCRIPT_TOO_DEEP] = "too_deep",	  [SCRIPT_OLD_KERNEL] = "old_kernel",
	};

	return names[end];
}

const char *script_end_meaning(enum script_end end)
{
	static const char *const meanings[SCRIPT_END_COUNT] = {
		[SCRIPT_WHOLE] = "all their script frames",
		[SCRIPT_UNKNOWN_VERSION] =
			"no script frames, because the interpreter's version is unknown",
		[SCRIPT_OLD_KERNEL] =
			"no script frames, because reading a blocked thread needs Linux 6.1",
		[SCRIPT_NOT_READY] =
			"no script frames, because their interpreter had only just been seen",
		[SCRIPT_BAD_FRAME] =
			"no script frames, because a frame was half built or unreadable",
		[SCRIPT_RING_FULL] = "no script frames, because the ring was full; raise --ring-kb",
		[SCRIPT_UNNAMED] =
			"script frames with no name, whose code could not be read or kept",
		[SCRIPT_TOO_DEEP] = "only the innermost 1,024 script frames",
	};

	return meanings[end];
}
