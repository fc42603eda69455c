#include "symbols/dwarf_aranges.h"

#include <errno.h>

/* Only the usual form is read: 32-bit DWARF, for addresses of 8 bytes. */
#define ADDRESS_SIZE 8
#define RANGE_SIZE 16
#define PADDING 4
#define MAX_LISTS (1 << 19)

/* Takes the next list off the section. The list is failed if its header is not the usual one. */
static struct cursor take_list(const struct dwarf_file *file, struct cursor *section, u64 *unit)
{
	struct cursor list = cursor_take(section, dwarf_file_number(file, section, 4));
	u64 version = dwarf_file_number(file, &list, 2);

	*unit = dwarf_file_number(file, &list, 4);
	if (version != 2 || cursor_byte(&list) != ADDRESS_SIZE || cursor_byte(&list))
		list.failed = true;
	cursor_take(&list, PADDING);
	return list;
}

bool aranges_next(const struct aranges *aranges, struct cursor *list, u64 *start, u64 *end)
{
	*start = dwarf_file_number(aranges->file, list, ADDRESS_SIZE);
	*end = *start + dwarf_file_number(aranges->file, list, ADDRESS_SIZE);
	return !list->failed && (*start || *end);
}

/* Linkers give discarded code the address 0 or 1, or one so high that its end wraps around. */
static bool is_sound(const struct aranges *aranges, struct cursor list)
{
	u64 start, end;

	if (list.end - list.at <= RANGE_SIZE)
		return false;
	while (aranges_next(aranges, &list, &start, &end)) {
		if (start <= 1 || start >= end)
			return false;
	}
	return !list.failed && cursor_done(&list);
}

int aranges_read(struct aranges *aranges, const struct dwarf_file *file)
{
	struct cursor section = file->sections[SECTION_ARANGES];

	aranges->file = file;
	while (!cursor_done(&section) && aranges->lists.count < MAX_LISTS) {
		u64 unit, place = (u64)(section.at - file->sections[SECTION_ARANGES].at);
		struct cursor list = take_list(file, &section, &unit);
		bool is_first = !map_find(&aranges->lists, unit);
		struct map_entry *entry = map_insert(&aranges->lists, unit);

		if (!entry)
			return -ENOMEM;
		entry->value = is_first && is_sound(aranges, list) ? place + 1 : 0;
	}
	return 0;
}

void aranges_free(struct aranges *aranges)
{
	map_free(&aranges->lists);
}

bool aranges_find(const struct aranges *aranges, u64 offset, struct cursor *list)
{
	const struct map_entry *entry = map_find(&aranges->lists, offset);
	struct cursor section;

	if (!entry || !entry->value)
		return false;
	section = cursor_from(aranges->file->sections[SECTION_ARANGES], entry->value - 1);
	*list = take_list(aranges->file, &section, &offset);
	return true;
}
