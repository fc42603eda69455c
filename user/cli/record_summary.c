#include "cli/record_summary.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "profile/describe.h"
#include "profile/selection.h"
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

static bool is_system_code(const struct profile *profile, u32 mapping)
{
	static const char *const libraries[] = { "libc.so",  "libc-2.", "libpthread",
						 "ld-linux", "ld-musl", "[vdso]" };
	const char *name = profile_binary_name(profile, mapping);

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		if (strncmp(name, libraries[i], strlen(libraries[i])) == 0)
			return true;
	}
	return profile_mapping_kind(profile, mapping) == MAPPING_KERNEL;
}

/* The name of the innermost call outside the kernel and the C library, or else of the root. */
static u32 own_caller(const struct selection *selection, u32 stack)
{
	size_t count, at = 0;
	const struct call *calls = calls_of_stack(selection->calls, stack, &count);

	while (at + 1 < count && is_system_code(selection->frames, calls[at].mapping))
		at++;
	if (profile_mapping_kind(selection->frames, calls[at].mapping) == MAPPING_KERNEL)
		return CALLS_NO_STACK;
	return calls[at].name;
}

static void print_callers(FILE *out, const struct profile *profile, const char *unit)
{
	struct selection *selection;
	s64 *sums;
	u32 count;

	if (selection_new(profile, &(struct selection_options){ 0 }, &selection, NULL))
		return;
	count = calls_name_count(selection->calls);
	sums = calloc(count, sizeof(*sums));
	for (size_t i = 0; sums && i < selection->picks.count; i++) {
		const struct pick *pick = &selection->picks.items[i];

		sums[own_caller(selection, pick->stack)] += pick->cost.value;
	}
	for (size_t row = 0; sums && row < TOP_FUNCTIONS; row++) {
		u32 most = 0;

		for (u32 name = 1; name < count; name++)
			most = sums[name] > sums[most] ? name : most;
		if (sums[most] <= 0)
			break;
		if (!row)
			fputs("   share    amount  last function before libc and the kernel\n",
			      out);
		fprintf(out, "  %5.1f%%  %8s  ",
			100.0 * (double)sums[most] / (double)selection->all.value,
			describe_amount(sums[most], unit).text);
		text_print(out, most == CALLS_NO_STACK ? "[kernel]"
						       : calls_name(selection->calls, most));
		fputc('\n', out);
		sums[most] = 0;
	}
	free(sums);
	selection_free(selection);
}

/* All waits end in the scheduler, and all hits in their tracepoint: there the leaf says nothing. */
static void print_profile(FILE *out, const struct profile *profile)
{
	size_t count;
	struct profile_type type = profile_types(profile, &count)[profile_default_type(profile)];
	const char *name = profile_string(profile, type.name);

	if (strcmp(name, "off_cpu") == 0 || strcmp(name, "wall") == 0 || strchr(name, ':'))
		print_callers(out, profile, profile_string(profile, type.unit));
	else
		print_top(out, profile);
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
	if (!profile)
		return;
	if (stats->taken)
		print_profile(out, profile);
	else if (strcmp(profile_string(profile, profile_header(profile)->default_type), "cpu") == 0)
		fputs("  The target was idle, or too brief for this rate: try -F 999, or -e "
		      "off-cpu.\n",
		      out);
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
