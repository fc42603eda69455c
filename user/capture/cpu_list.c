#include "capture/cpu_list.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/proc.h"

static bool take_number(const char **text, u32 *number)
{
	unsigned long value;
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	value = strtoul(*text, &end, 10);
	*text = end;
	*number = (u32)value;
	return value < CPU_LIST_SIZE;
}

static bool add_ranges(const char *text, struct cpu_list *list)
{
	u32 first, last;

	for (; take_number(&text, &first); text++) {
		last = first;
		if (*text == '-') {
			text++;
			if (!take_number(&text, &last) || last < first)
				return false;
		}
		for (u32 cpu = first; cpu <= last; cpu++)
			list->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
		if (*text != ',')
			return !*text;
	}
	return false;
}

int cpu_list_parse(const char *text, struct cpu_list *list, struct ktally_error *err)
{
	struct cpu_list possible = { 0 };
	char listed[256];

	if (!add_ranges(text, list))
		return error_set(err, -EINVAL, "'%s' is no list of CPUs, such as 0 or 0,2-5", text);
	if (!proc_read_path("/sys/devices/system/cpu/possible", listed, sizeof(listed)) ||
	    !add_ranges(listed, &possible))
		return 0;
	for (u32 cpu = 0; cpu < CPU_LIST_SIZE; cpu++) {
		if (cpu_list_has(list, cpu) && !cpu_list_has(&possible, cpu))
			return error_set(err, -EINVAL, "there is no CPU %u: this machine has %s",
					 cpu, listed);
	}
	return 0;
}
