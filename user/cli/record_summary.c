#include "cli/record_summary.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "analysis/describe.h"
#include "analysis/heap.h"
#include "analysis/selection.h"
#include "analysis/top.h"
#include "base/text.h"

#define TOP_FUNCTIONS 5
#define MINOR_COUNT 2
#define MINOR_SHARE 50
#define NO_CALLER UINT32_MAX

static const char *const loss_cures[LOSS_CAUSE_COUNT] = {
	[LOSS_MAP_FULL] = "a map was full; raise --map-entries, or lower the rate",
	[LOSS_RING_FULL] = "the ring was full; raise --ring-kb, or lower the rate",
	[LOSS_NESTED] = "their CPU was taking another sample",
	[LOSS_RING_BUSY] = ("the ring's lock was held, and a hardware event cannot wait for it; "
			    "lower the rate, or use -e cpu-clock"),
};

static const char *const withheld_cures[WITHHELD_CAUSE_COUNT] = {
	[WITHHELD_THROTTLED] = "it throttled the event (an estimate); lower the rate, or raise "
			       "kernel.perf_event_max_sample_rate",
	[WITHHELD_RECURSION] = "their CPU was running BPF code (in any process); record fewer "
			       "events at once",
	[WITHHELD_UNFINISHED] = "threads did not finish a sampling period (an estimate); raise the "
				"rate",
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
	/* The cursor goes back to the margin, so that the command's output starts there. */
	fputs("; Ctrl-C stops\033[K\r", terminal);
}

static void print_top(FILE *out, const struct profile *profile, size_t type, enum frame_view frames)
{
	struct top top = { 0 };

	if (profile_top(profile, type, frames, &top, NULL) == 0 && top.sum > 0) {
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

/* The name of the innermost script function, or NO_CALLER. */
static u32 script_caller(const struct selection *selection, u32 stack)
{
	size_t count;
	const struct call *calls = calls_of_stack(selection->calls, stack, &count);

	for (size_t at = 0; at < count; at++) {
		if (profile_mapping_is_script(selection->frames, calls[at].mapping))
			return calls[at].name;
	}
	return NO_CALLER;
}

/* Charges each stack to the one function that `caller` picks from it. */
static void print_callers(FILE *out, const struct profile *profile, size_t type,
			  enum frame_view frames, u32 (*caller)(const struct selection *, u32),
			  const char *heading)
{
	size_t type_count;
	struct profile_type chosen = profile_types(profile, &type_count)[type];
	struct selection_options options = { .type = profile_string(profile, chosen.name),
					     .frames = frames,
					     .separate_namesakes = true };
	const char *unit = profile_string(profile, chosen.unit);
	struct selection *selection;
	s64 *sums;
	u32 count;

	if (selection_new(profile, &options, &selection, NULL))
		return;
	count = calls_name_count(selection->calls);
	sums = calloc(count, sizeof(*sums));
	for (size_t i = 0; sums && i < selection->picks.count; i++) {
		const struct pick *pick = &selection->picks.items[i];
		u32 name = caller(selection, pick->stack);

		if (name != NO_CALLER)
			sums[name] += pick->cost.value;
	}
	for (size_t row = 0; sums && row < TOP_FUNCTIONS; row++) {
		u32 most = 0;

		for (u32 name = 1; name < count; name++)
			most = sums[name] > sums[most] ? name : most;
		if (sums[most] <= 0)
			break;
		if (!row)
			fprintf(out, "   share    amount  %s\n", heading);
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

static void print_heap(FILE *out, const struct profile *profile)
{
	size_t first = profile_heap_types(profile);

	fprintf(out, "  %s allocated, %s in use at the peak, %s at the end\n",
		describe_amount(profile_type_sum(profile, first + HEAP_ALLOC_SPACE), "bytes").text,
		describe_amount(profile_type_sum(profile, first + HEAP_PEAK_SPACE), "bytes").text,
		describe_amount(profile_type_sum(profile, first + HEAP_INUSE_SPACE), "bytes").text);
}

bool summary_lists_callers(const char *type)
{
	return strcmp(type, "off_cpu") == 0 || strcmp(type, "wall") == 0 || strchr(type, ':') ||
	       strstr(type, "_space") || strstr(type, "_objects");
}

/* Much of a script's time is spent in the native code that it calls, so it gets a list of its own.
 */
static void print_type(FILE *out, const struct profile *profile, size_t type,
		       enum frame_view frames)
{
	size_t count;
	const char *name = profile_string(profile, profile_types(profile, &count)[type].name);

	if (strcmp(name, "inuse_space") == 0)
		print_callers(out, profile, type, frames, own_caller,
			      "in use, by the last function before libc");
	else if (summary_lists_callers(name))
		print_callers(out, profile, type, frames, own_caller,
			      "last function before libc and the kernel");
	else
		print_top(out, profile, type, frames);
	if (frames != FRAMES_NATIVE && profile_has_scripts(profile))
		print_callers(out, profile, type, frames, script_caller,
			      "script function, with the native code that it calls");
}

void summary_print_events(FILE *out, const struct profile *profile,
			  const struct capture_options *capture, enum frame_view frames)
{
	/* A live profile counts the samples of all events first. Then each event has its types. */
	size_t count, type = 1;
	const struct profile_type *types = profile_types(profile, &count);

	for (size_t i = 0; i < capture->sampler_count && type < count; i++) {
		bool heap = capture->samplers[i].unit == WEIGHT_BYTES;
		s64 sum = profile_type_sum(profile, type + (heap ? HEAP_ALLOC_SPACE : 0));

		if (capture->sampler_count > 1) {
			fputs("  ", out);
			text_print(out, capture->samplers[i].name);
			fprintf(out, ": %s\n",
				sum ? describe_amount(
					      sum, heap ? "bytes"
							: profile_string(profile, types[type].unit))
						.text
				    : "none");
		}
		if (heap)
			print_heap(out, profile);
		print_type(out, profile, type + (heap ? HEAP_INUSE_SPACE : 0),
			   frames ?: FRAMES_SCRIPT);
		type += heap ? HEAP_TYPE_COUNT : 1;
	}
}

void summary_print_idle(FILE *out, const struct capture_options *capture)
{
	const struct sampler *sampler = capture->samplers;
	const char *cure = sampler->frequency ? "-F 999" : "-c 1000000";

	if (sampler->unit != WEIGHT_CPU_NS)
		return;
	fprintf(out, "  The target was idle%s, or too brief for this rate: try ",
		capture->target.cpus ? " on these CPUs" : "");
	if (sampler->period > NS_PER_SEC / 999)
		fprintf(out, "%s, or ", cure);
	fputs("-e off-cpu.\n", out);
}

void summary_print(FILE *out, const struct capture_stats *stats, u64 duration_ns)
{
	fputs("ktally: ", out);
	print_counts(out, stats, duration_ns);
	fputc('\n', out);
	summary_print_losses(out, stats);
}

const char *summary_main_loss_cure(const struct capture_stats *stats)
{
	size_t most = 0;

	for (size_t cause = 1; cause < LOSS_CAUSE_COUNT; cause++)
		most = stats->lost[cause] > stats->lost[most] ? cause : most;
	return loss_cures[most];
}

void summary_print_losses(FILE *out, const struct capture_stats *stats)
{
	for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		if (stats->lost[cause])
			fprintf(out, "  %" PRIu64 " lost because %s\n", stats->lost[cause],
				loss_cures[cause]);
	}
	for (size_t cause = 0; cause < WITHHELD_CAUSE_COUNT; cause++) {
		/* Every thread has one unfinished period at the end. A few are not worth a line. */
		if (stats->withheld[cause] >
		    (cause == WITHHELD_UNFINISHED ? MINOR_COUNT + stats->taken / MINOR_SHARE : 0))
			fprintf(out, "  %" PRIu64 " more were withheld by the kernel because %s\n",
				stats->withheld[cause], withheld_cures[cause]);
	}
	for (size_t end = SCRIPT_WHOLE + 1; end < SCRIPT_END_COUNT; end++) {
		if (stats->scripts[end])
			fprintf(out, "  %" PRIu64 " with %s\n", stats->scripts[end],
				script_end_meaning(end));
	}
	if (stats->lost_records)
		fprintf(out,
			"  %" PRIu64 " process events were dropped, and made up for from /proc\n",
			stats->lost_records);
	if (stats->lost_frees)
		fprintf(out, "  %" PRIu64 " frees were lost; raise --ring-kb or --alloc-bytes\n",
			stats->lost_frees);
}

/* NULL if out of memory. */
static json_t *script_stacks_json(const struct capture_stats *stats)
{
	json_t *causes = json_object();

	for (u32 end = SCRIPT_WHOLE + 1; end < SCRIPT_END_COUNT; end++)
		json_object_set_new(causes, script_end_name(end),
				    json_integer((json_int_t)stats->scripts[end]));
	return json_pack("{sI so}", "whole", (json_int_t)stats->scripts[SCRIPT_WHOLE],
			 "incomplete_by_cause", causes);
}

int summary_write_json(FILE *out, const struct capture_stats *stats, u64 duration_ns,
		       struct ktally_error *err)
{
	json_t *causes = json_object(), *ends = json_object(), *withheld = json_object(), *root;
	u64 total_withheld = 0;
	int ret = 0;

	for (u32 cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		ret |= json_object_set_new(causes, loss_cause_name(cause),
					   json_integer((json_int_t)stats->lost[cause]));
	for (u32 cause = 0; cause < WITHHELD_CAUSE_COUNT; cause++) {
		total_withheld += stats->withheld[cause];
		ret |= json_object_set_new(withheld, withheld_cause_name(cause),
					   json_integer((json_int_t)stats->withheld[cause]));
	}
	for (u32 end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++)
		ret |= json_object_set_new(ends, stack_end_name(end),
					   json_integer((json_int_t)stats->ends[end]));
	/* clang-format off */
	root = json_pack("{sI sI sI sI so sI so sI sI so sI sI sI sI sI}",
			 "duration_ns", (json_int_t)duration_ns,
			 "taken", (json_int_t)stats->taken,
			 "recorded", (json_int_t)stats->recorded,
			 "lost", (json_int_t)total_lost(stats),
			 "lost_by_cause", causes,
			 "withheld", (json_int_t)total_withheld,
			 "withheld_by_cause", withheld,
			 "whole", (json_int_t)stats->ends[STACK_WHOLE],
			 "truncated", (json_int_t)(stats->recorded - stats->ends[STACK_WHOLE]),
			 "truncated_by_cause", ends,
			 "deferred", (json_int_t)stats->deferred,
			 "lost_process_events", (json_int_t)stats->lost_records,
			 "lost_frees", (json_int_t)stats->lost_frees,
			 "map_bytes", (json_int_t)stats->map_bytes,
			 "bpf_ns", (json_int_t)stats->bpf_ns);
	/* clang-format on */
	if (ret || json_object_set_new(root, "script_stacks", script_stacks_json(stats))) {
		ret = error_no_memory(err);
	} else {
		json_dumpf(root, out, JSON_INDENT(2));
		fputc('\n', out);
	}
	json_decref(root);
	return ret;
}
