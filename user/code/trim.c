#include "code/listing.h"

/* The most rows that are kept on each side of one with samples. */
#define MAX_CONTEXT 3

struct hot_row {
	struct listing_part *part;
	size_t index;
};

static int compare_heat(const void *left, const void *right)
{
	const struct hot_row *a = left, *b = right;
	const struct listing_row *one = &a->part->rows.items[a->index];
	const struct listing_row *other = &b->part->rows.items[b->index];

	return COMPARE(llabs(other->total), llabs(one->total))
		       ?: COMPARE(a->part, b->part)
		       ?: COMPARE(a->index, b->index);
}

static void show(struct listing_part *part, size_t index, size_t *room)
{
	if (!*room || index >= part->rows.count || !part->rows.items[index].is_hidden)
		return;
	part->rows.items[index].is_hidden = false;
	--*room;
}

int listing_trim(struct listing *listing, size_t most)
{
	VEC(struct hot_row) hot = { 0 };
	size_t count = 0, room = most;
	int status = 0;

	vec_for_each(part, &listing->parts)
		count += part->rows.count;
	if (!most || count <= most)
		return 0;
	vec_for_each(part, &listing->parts) {
		for (size_t i = 0; !status && i < part->rows.count; i++) {
			part->rows.items[i].is_hidden = true;
			if (part->rows.items[i].total)
				status = vec_push(&hot, (struct hot_row){ part, i });
		}
	}
	vec_sort(&hot, compare_heat);
	for (size_t distance = 0; distance <= MAX_CONTEXT; distance++) {
		vec_for_each(row, &hot) {
			show(row->part, row->index - distance, &room);
			show(row->part, row->index + distance, &room);
		}
	}
	listing->hidden_count = count - (most - room);
	vec_free(&hot);
	return status;
}
