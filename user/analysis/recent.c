#include "analysis/recent.h"

#include <string.h>

#include "analysis/heap.h"
#include "analysis/merge.h"

/* Short pieces are joined until they have this part of the span, or of the size. */
#define PIECES 20

static u64 piece_duration(const struct profile *piece)
{
	return (u64)profile_header(piece)->duration_ns;
}

static size_t piece_size(const struct profile *piece)
{
	size_t size = profile_sample_count(piece) + profile_string_count(piece), depth;

	for (u32 stack = 1; stack <= profile_stack_count(piece); stack++) {
		profile_stack(piece, stack, &depth);
		size += depth;
	}
	return size;
}

/* The newest piece always stays. */
static void drop_old_pieces(struct recent *recent)
{
	struct profile **pieces = recent->pieces.items;
	size_t first = recent->pieces.count - 1, size = piece_size(pieces[first]);
	u64 duration = piece_duration(pieces[first]);

	for (; first && duration < recent->span_ns; first--) {
		size += piece_size(pieces[first - 1]);
		if (size > recent->max_size)
			break;
		duration += piece_duration(pieces[first - 1]);
	}
	for (size_t i = 0; i < first; i++)
		profile_free(pieces[i]);
	recent->pieces.count -= first;
	memmove(pieces, pieces + first, recent->pieces.count * sizeof(struct profile *));
}

int recent_add(struct recent *recent, struct profile *piece, struct ktally_error *err)
{
	size_t count = recent->pieces.count;
	struct profile *last = count ? recent->pieces.items[count - 1] : NULL;
	int ret;

	if (last && piece_duration(last) + piece_duration(piece) <= recent->span_ns / PIECES &&
	    piece_size(last) < recent->max_size / PIECES) {
		ret = profile_append(last, piece, err);
		profile_free(piece);
	} else {
		ret = vec_push(&recent->pieces, piece) ? error_no_memory(err) : 0;
		if (ret)
			profile_free(piece);
	}
	if (!ret)
		drop_old_pieces(recent);
	return ret;
}

int recent_profile(const struct recent *recent, struct profile **out, struct ktally_error *err)
{
	struct profile *sum = NULL;
	int ret = 0;

	vec_for_each(piece, &recent->pieces) {
		if (!ret)
			ret = sum ? profile_append(sum, *piece, err)
				  : profile_copy(*piece, NULL, &sum, err);
	}
	if (ret)
		profile_free(sum);
	else
		*out = sum;
	return ret;
}

void recent_clear(struct recent *recent)
{
	vec_for_each(piece, &recent->pieces)
		profile_free(*piece);
	vec_free(&recent->pieces);
}
