#include "cli/record_summary.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "base/text.h"
#include "profile/top.h"

#define TOP_FUNCTIONS 5

static const char *const loss_cures[LOSS_CAUSE_COUNT] = {
	[LOSS_MAP_FULL] = "a map was full; raise --map-entries, or lower the rate",
	[LOSS_RING_FULL] = "the ring was full; raise --ring-kb, or lower the rate",
	[LOSS_NESTED] = "their CPU was taking another sample",
};

static u64 total_lost(const struct capture_stats *stats)
{
	u64 lost = 0;

	for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		lost += stats->lost[cause];
	return lost;
}

static void print_counts(FILE *out, const struct capture_stats *stats, u64 duration_ns)
{
	fprintf(out, "%" PRIu64 " sample%s in %.1f s", stats->recorded,
		stats->recorded == 1 ? "" : "s", (double)duration_ns / NS_PER_SEC);
	/* Rounded down, so that 100% means all. */
	if (stats->recorded)
		fprintf(out, ", %.1f%% with whole stacks",
			floor(1000.0 * (double)stats->ends[STACK_WHOLE] / (double)stats->recorded) /
				10);
	fprintf(out, ", %" PRIu64 " lost", total_lost(stats));
}

void summary_print_status(FILE *terminal, const struct capture_stats *stats, u64 elapsed_ns)
{
	fputs("\rktally: ", terminal);
	print_counts(terminal, stats, elapsed_ns);
	/* Back to the margin, where the command's own output would start. */
	fputs("; Ctrl-C stops\033[K\r", terminal);
}

static void print_top(FILE *out, const struct profile *profile)
{
	struct top top = { 0 };

	if (profile_top(profile, profile_default_type(profile), &top, NULL) == 0 && top.sum > 0) {
		fputs("    self   total  function\n", out);
		for (size_t i = 0; i < MIN_OF(top.rows.count, TOP_FUNCTIONS); i++) {
			const struct top_row *row = &top.rows.items[i];

			if (!row->self)
				break;
			fprintf(out, "  %5.1f%%  %5.1f%%  ",
				100.0 * (double)row->self / (double)top.sum,
				100.0 * (double)row->total / (double)top.sum);
			text_print(out, row->name);
			fputc('\n', out);
		}
	}
	top_free(&top);
}

void summary_print(FILE *out, const struct capture_stats *stats, u64 duration_ns,
		   const struct profile *profile)
{
	fputs("ktally: ", out);
	print_counts(out, stats, duration_ns);
	fputc('\n', out);
	for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		if (stats->lost[cause])
			fprintf(out, "  %" PRIu64 " lost because %s\n", stats->lost[cause],
				loss_cures[cause]);
	}
	if (stats->lost_records)
		fprintf(out,
			"  %" PRIu64 " process events were dropped, and made up for from /proc\n",
			stats->lost_records);
	if (!stats->taken)
		fputs("  The target was idle, or too brief for this rate: try -F 999, or -e "
		      "off-cpu.\n",
		      out);
	if (profile)
		print_top(out, profile);
}

int summary_write_json(FILE *out, const struct capture_stats *stats, u64 duration_ns,
		       struct ktally_error *err)
{
	json_t *causes = json_object(), *ends = json_object(), *root;
	int ret = 0;

	for (u32 cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		ret |= json_object_set_new(causes, loss_cause_name(cause),
					   json_integer((json_int_t)stats->lost[cause]));
	for (u32 end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++)
		ret |= json_object_set_new(ends, stack_end_name(end),
					   json_integer((json_int_t)stats->ends[end]));
	/* clang-format off */
	root = json_pack("{sI sI sI sI so sI sI so sI sI sI sI}",
			 "duration_ns", (json_int_t)duration_ns,
			 "taken", (json_int_t)stats->taken,
			 "recorded", (json_int_t)stats->recorded,
			 "lost", (json_int_t)total_lost(stats),
			 "lost_by_cause", causes,
			 "whole", (json_int_t)stats->ends[STACK_WHOLE],
			 "truncated", (json_int_t)(stats->recorded - stats->ends[STACK_WHOLE]),
			 "truncated_by_cause", ends,
			 "deferred", (json_int_t)stats->deferred,
			 "lost_process_events", (json_int_t)stats->lost_records,
			 "map_bytes", (json_int_t)stats->map_bytes,
			 "bpf_ns", (json_int_t)stats->bpf_ns);
	/* clang-format on */
	if (ret || !root) {
		ret = error_no_memory(err);
	} else {
		json_dumpf(root, out, JSON_INDENT(2));
		fputc('\n', out);
	}
	json_decref(root);
	return ret;
}
