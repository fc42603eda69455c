#include "agent/metrics.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <version.h>

#include "agent/files.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/resident.h"

static const char *const round_results[ROUND_RESULT_COUNT] = {
	[ROUND_OK] = "ok",
	[ROUND_NO_CONSENT] = "no_consent",
	[ROUND_NO_TARGET] = "no_target",
	[ROUND_CAPTURE_FAILED] = "capture_failed",
	[ROUND_DISK_FULL] = "disk_full",
	[ROUND_WRITE_FAILED] = "write_failed",
};

static const char *const upload_results[UPLOAD_RESULT_COUNT] = {
	[UPLOAD_ACCEPTED] = "accepted",	      [UPLOAD_REFUSED] = "refused",
	[UPLOAD_THROTTLED] = "throttled",     [UPLOAD_SERVER_ERROR] = "server_error",
	[UPLOAD_DENIED] = "denied",	      [UPLOAD_TIMEOUT] = "timeout",
	[UPLOAD_UNREACHABLE] = "unreachable",
};

static const char *const push_fates[PUSH_FATE_COUNT] = {
	[PUSH_DELIVERED] = "delivered",
	[PUSH_REFUSED] = "refused",
	[PUSH_EXPIRED] = "expired",
	[PUSH_UNREADABLE] = "unreadable",
};

const char *round_result_name(enum round_result result)
{
	return round_results[result];
}

void capture_stats_add(struct capture_stats *sum, const struct capture_stats *more)
{
	sum->taken += more->taken;
	sum->recorded += more->recorded;
	for (int i = 0; i < LOSS_CAUSE_COUNT; i++)
		sum->lost[i] += more->lost[i];
	for (int i = 0; i < WITHHELD_CAUSE_COUNT; i++)
		sum->withheld[i] += more->withheld[i];
	for (int i = 0; i < SKIP_VERDICT_COUNT; i++)
		sum->skipped[i] += more->skipped[i];
	for (int i = 0; i < STACK_END_COUNT; i++)
		sum->ends[i] += more->ends[i];
	for (int i = 0; i < SCRIPT_END_COUNT; i++)
		sum->scripts[i] += more->scripts[i];
	sum->deferred += more->deferred;
	sum->lost_records += more->lost_records;
	sum->lost_frees += more->lost_frees;
	sum->bpf_ns += more->bpf_ns;
}

static u64 open_descriptors(void)
{
	struct stat status;
	u64 count = 0;
	DIR *folder;

	/* Since Linux 6.2 the folder's size is the count. Listing it makes an inode for each. */
	if (!stat("/proc/self/fd", &status) && status.st_size)
		return (u64)status.st_size;
	folder = files_list(AT_FDCWD, "/proc/self/fd");
	if (!folder)
		return 0;
	for (const struct dirent *entry; (entry = readdir(folder));)
		count += entry->d_name[0] != '.';
	closedir(folder);
	return count - 1;
}

static void describe(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put(FILE *out, const char *type, const char *name, const char *help, double value)
{
	describe(out, name, type, help);
	if (isnan(value))
		fprintf(out, "%s NaN\n", name);
	else
		fprintf(out, "%s %.15g\n", name, value);
}

static void counter(FILE *out, const char *name, const char *help, u64 value)
{
	put(out, "counter", name, help, (double)value);
}

static void gauge(FILE *out, const char *name, const char *help, u64 value)
{
	put(out, "gauge", name, help, (double)value);
}

static void counters(FILE *out, const char *name, const char *help, const char *label,
		     const char *const *names, const u64 *values, size_t count)
{
	describe(out, name, "counter", help);
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%s{%s=\"%s\"} %" PRIu64 "\n", name, label, names[i], values[i]);
}

static void write_samples(const struct metrics *metrics, FILE *out)
{
	const struct capture_stats *stats = &metrics->capture;
	const char *causes[LOSS_CAUSE_COUNT], *ends[STACK_END_COUNT];
	const char *withheld[WITHHELD_CAUSE_COUNT];
	const char *scripts[SCRIPT_END_COUNT];

	for (int i = 0; i < SCRIPT_END_COUNT; i++)
		scripts[i] = script_end_name(i);
	for (int i = 0; i < LOSS_CAUSE_COUNT; i++)
		causes[i] = loss_cause_name(i);
	for (int i = 0; i < WITHHELD_CAUSE_COUNT; i++)
		withheld[i] = withheld_cause_name(i);
	for (int i = 0; i < STACK_END_COUNT; i++)
		ends[i] = stack_end_name(i);
	counter(out, "ktally_samples_taken_total", "Samples taken: those recorded and those lost.",
		stats->taken);
	counter(out, "ktally_samples_recorded_total", "Samples recorded with a stack.",
		stats->recorded);
	counters(out, "ktally_samples_lost_total", "Samples whose stack was lost.", "cause", causes,
		 stats->lost, LOSS_CAUSE_COUNT);
	counters(out, "ktally_samples_withheld_total",
		 "Samples that the kernel did not let ktally take.", "cause", withheld,
		 stats->withheld, WITHHELD_CAUSE_COUNT);
	counters(out, "ktally_stacks_total", "Recorded samples, by how their stack ends.", "end",
		 ends, stats->ends, STACK_END_COUNT);
	counters(out, "ktally_script_stacks_total",
		 "Recorded samples in a script, by how much of its stack they have.", "end",
		 scripts, stats->scripts, SCRIPT_END_COUNT);
	put(out, "gauge", "ktally_whole_stacks_ratio",
	    "Share of stacks that reached their root, in the last window with samples.",
	    metrics->whole_share);
	counter(out, "ktally_samples_deferred_total", "Stacks finished in user space.",
		stats->deferred);
	counter(out, "ktally_process_events_lost_total", "Process events that the kernel dropped.",
		stats->lost_records);
	counter(out, "ktally_frees_lost_total", "Frees of sampled heap blocks that were lost.",
		stats->lost_frees);
	counter(out, "ktally_samples_written_total", "Samples in windows that reached the spool.",
		metrics->samples_written);
	counter(out, "ktally_samples_discarded_total", "Samples in windows that did not.",
		metrics->samples_discarded);
}

#define METRIC_NAME_SIZE 64

static const char *export_metric(char name[static METRIC_NAME_SIZE], const char *exporter,
				 const char *suffix)
{
	snprintf(name, METRIC_NAME_SIZE, "ktally_%s_%s", exporter, suffix);
	return name;
}

static void write_exporter(const char *exporter, const struct exporter_metrics *metrics, FILE *out)
{
	const struct push_stats *push = &metrics->stats;
	u64 now = clock_ns(CLOCK_REALTIME), oldest = metrics->backlog.oldest;
	char name[METRIC_NAME_SIZE];

	counters(out, export_metric(name, exporter, "requests_total"), "Requests to the server.",
		 "result", upload_results, push->requests, UPLOAD_RESULT_COUNT);
	counters(out, export_metric(name, exporter, "profiles_total"),
		 "Windows that this exporter is done with.", "result", push_fates, push->windows,
		 PUSH_FATE_COUNT);
	counter(out, export_metric(name, exporter, "samples_total"),
		"Samples that the server accepted.", push->samples);
	counter(out, export_metric(name, exporter, "bytes_total"),
		"Bytes that the server accepted.", push->bytes);
	counter(out, export_metric(name, exporter, "refused_samples_total"),
		"Samples that the server refused for good.", push->refused_samples);
	counter(out, export_metric(name, exporter, "unconfirmed_samples_total"),
		"Samples in requests of which the server stored an unknown share.",
		push->unconfirmed_samples);
	gauge(out, export_metric(name, exporter, "backlog_profiles"),
	      "Windows that this exporter has yet to send.", metrics->backlog.windows);
	gauge(out, export_metric(name, exporter, "backlog_seconds"),
	      "Age of the oldest window that it has not finished.",
	      oldest && oldest < now ? (now - oldest) / NS_PER_SEC : 0);
}

static void write_delivery(const struct metrics *metrics, FILE *out)
{
	const struct spool_stats *spool = &metrics->spool;

	gauge(out, "ktally_spool_profiles", "Windows in the spool.", spool->windows);
	gauge(out, "ktally_spool_waiting_profiles",
	      "Windows that are neither pushed nor set aside.", spool->waiting);
	gauge(out, "ktally_spool_bytes", "Size of the spool.", spool->bytes);
	counter(out, "ktally_spool_evicted_total", "Waiting windows removed to keep the bounds.",
		spool->evicted);
	counter(out, "ktally_spool_processed_total", "Windows removed by the processed list.",
		spool->processed);
	for (enum exporter i = 0; i < EXPORTER_COUNT; i++)
		write_exporter(exporter_name(i), &metrics->exporters[i], out);
	gauge(out, "ktally_push_held_profiles",
	      "Windows that wait only for services over their limit.",
	      metrics->exporters[EXPORTER_PUSH].backlog.held);
	counters(out, "ktally_pulls_total", "Requests for /debug/pprof/profile.", "result",
		 (const char *const[]){ "served", "refused" },
		 (const u64[]){ metrics->pulls.served, metrics->pulls.refused }, 2);
	gauge(out, "ktally_pulls_waiting", "Such requests that wait for their profile.",
	      metrics->pulls.waiting);
}

static void write_labels(const struct metrics *metrics, FILE *out)
{
	static const char *const causes[SKIP_VERDICT_COUNT] = {
		[VERDICT_DROP] = "dropped", [VERDICT_UNDECIDED] = "undecided"
	};
	const struct watch_stats *watch = &metrics->watch;

	counters(out, "ktally_samples_skipped_total",
		 "Samples that were not taken because of a rule or a pod's annotation.", "cause",
		 causes, metrics->capture.skipped, SKIP_VERDICT_COUNT);
	if (watch->state == WATCH_OFF)
		return;
	gauge(out, "ktally_kubernetes_up", "Whether this node's pods are being watched.",
	      watch->state == WATCH_UP);
	gauge(out, "ktally_kubernetes_pods", "Pods that the API server has described.",
	      watch->pods);
	counter(out, "ktally_kubernetes_lists_total", "Times that the pods were listed.",
		watch->lists);
	counter(out, "ktally_kubernetes_failures_total", "Requests to the API server that failed.",
		watch->failures);
}

static void write_cost(const struct metrics *metrics, FILE *out)
{
	put(out, "counter", "process_cpu_seconds_total", "User and system time of the agent.",
	    (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID) / 1e9);
	put(out, "counter", "ktally_bpf_seconds_total",
	    "Time that the agent's BPF programs have spent on samples.",
	    (double)metrics->capture.bpf_ns / 1e9);
	gauge(out, "process_resident_memory_bytes", "Resident memory.", resident_size(PROC_SELF));
	gauge(out, "ktally_bpf_map_bytes", "Kernel memory in BPF maps and rings.",
	      metrics->capture.map_bytes);
	gauge(out, "ktally_memory_budget_bytes", "The setting memory_budget.",
	      metrics->memory_budget);
	counter(out, "ktally_memory_trims_total",
		"Times that caches were cut short for the budget.", metrics->memory_trims);
	gauge(out, "process_open_fds", "Open file descriptors.", open_descriptors());
	gauge(out, "process_start_time_seconds", "When the agent started, in Unix time.",
	      metrics->start_time / NS_PER_SEC);
}

static void write_server(struct warden *warden, FILE *out)
{
	static const char *const causes[SERVER_FAILURE_COUNT] = {
		[SERVER_DIED] = "died",
		[SERVER_HUNG] = "hung",
		[SERVER_UNSOUND] = "unsound",
		[SERVER_OUT_OF_MEMORY] = "out_of_memory",
	};
	struct warden_stats stats = warden_get_stats(warden);

	counters(out, "ktally_server_restarts_total", "Times that the binary server was replaced.",
		 "cause", causes, stats.failures, SERVER_FAILURE_COUNT);
	gauge(out, "ktally_server_refused_files",
	      "Files that it failed on, and does not get again.", stats.refused_files);
	put(out, "counter", "ktally_server_cpu_seconds_total",
	    "User and system time of the binary server.", (double)stats.cpu_ns / 1e9);
	gauge(out, "ktally_server_memory_bytes", "Resident memory of the binary server.",
	      stats.memory);
}

void metrics_write(const struct metrics *metrics, FILE *out)
{
	describe(out, "ktally_build_info", "gauge", "The version that is running.");
	fputs("ktally_build_info{version=\"" KTALLY_VERSION "\",commit=\"" KTALLY_COMMIT "\"} 1\n",
	      out);
	gauge(out, "ktally_consent", "Whether sampling is allowed.", metrics->consent);
	gauge(out, "ktally_sampling", "Whether sampling is on at this moment.", metrics->sampling);
	counters(out, "ktally_rounds_total", "Rounds that have ended.", "result", round_results,
		 metrics->rounds, ROUND_RESULT_COUNT);
	counters(out, "ktally_reloads_total", "Reloads of the configuration.", "result",
		 (const char *const[]){ "ok", "failed" },
		 (const u64[]){ metrics->reloads, metrics->failed_reloads }, 2);
	write_samples(metrics, out);
	write_delivery(metrics, out);
	write_labels(metrics, out);
	write_cost(metrics, out);
	write_server(metrics->warden, out);
}
