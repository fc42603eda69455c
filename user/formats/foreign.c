#include "formats/foreign.h"

#include "formats/folded.h"
#include "formats/lines.h"

#define VIA_PPROF "convert it with 'go tool pprof -proto PROGRAM FILE > out.pb.gz'"
#define VIA_SOURCE "give ktally the profile that it was made from"
#define VIA_PERF_DATA "give ktally the perf.data itself, or the output of 'perf script'"
#define UNPACK(command) "unpack it first, as in '" command " FILE | ktally report -'"
#define RECODE(from) "convert it with 'iconv -f " from " -t UTF-8 FILE > out.txt'"
#define WIDE_TEXT_PROBE 32

struct signature {
	size_t offset, size;
	const char *bytes;
	struct foreign_format format;
};

#define AT(offset, bytes) offset, sizeof(bytes) - 1, bytes
#define LEGACY_CPU                                                                                 \
	{                                                                                          \
		"a CPU profile in pprof's legacy binary format (gperftools)", VIA_PPROF            \
	}

static const struct signature signatures[] = {
	{ AT(0, "\xff\xfe\0\0"), { "UTF-32 text", RECODE("UTF-32") } },
	{ AT(0, "\0\0\xfe\xff"), { "UTF-32 text", RECODE("UTF-32") } },
	{ AT(0, "\xff\xfe"), { "UTF-16 text", RECODE("UTF-16") } },
	{ AT(0, "\xfe\xff"), { "UTF-16 text", RECODE("UTF-16") } },
	/* The words 0, 3 and 0, of 64 or 32 bits and in either byte order. */
	{ AT(0, "\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), LEGACY_CPU },
	{ AT(0, "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\3"), LEGACY_CPU },
	{ AT(0, "\0\0\0\0\3\0\0\0"), LEGACY_CPU },
	{ AT(0, "\0\0\0\0\0\0\0\3"), LEGACY_CPU },
	{ AT(0, "--- symbol\n"), { "a symbolized profile in pprof's legacy format", VIA_PPROF } },
	{ AT(0, "FLR\0"),
	  { "a Java Flight Recorder (JFR) file",
	    "convert it to folded stacks with async-profiler's "
	    "'jfrconv -o collapsed FILE out.folded'" } },
	{ AT(0, "JAVA PROFILE 1.0"),
	  { "a Java HPROF file", "open it in Eclipse MAT or VisualVM" } },
	{ AT(0, "Nettrace"),
	  { "a .NET trace (nettrace)",
	    "open it in PerfView, or record with 'ktally record' and DOTNET_PerfMapEnabled=1" } },
	{ AT(0, "gmon\1\0"), { "gprof's gmon.out", "read it with 'gprof PROGRAM FILE'" } },
	{ AT(0, "SIMPLEPERF\1\0"),
	  { "the protobuf of 'simpleperf report-sample'", "give ktally simpleperf's perf.data" } },
	{ AT(0, "DTiJ\1\0"),
	  { "a jitdump file",
	    "give ktally the perf.data that was recorded with it, which finds this file" } },
	{ AT(0, "\x17\x08\x44tracing"),
	  { "trace-cmd's trace.dat", "read it with 'trace-cmd report' or KernelShark" } },
	{ AT(7, " trace\0\0\0"),
	  { "a Go execution trace",
	    "extract a profile with 'go tool trace -pprof=sched FILE > out.pb.gz'" } },
	{ AT(0, "\177ELF"),
	  { "an ELF program, library or core dump",
	    "to profile a program, name it after the -- of ktally record" } },
	{ AT(0, "\x28\xb5\x2f\xfd"), { "compressed with zstd", UNPACK("zstd -dc") } },
	{ AT(0, "\3757zXZ\0"), { "compressed with xz", UNPACK("xz -dc") } },
	{ AT(4, "1AY&SY"), { "compressed with bzip2", UNPACK("bzip2 -dc") } },
	{ AT(0, "\x04\x22\x4d\x18"), { "compressed with lz4", UNPACK("lz4 -dc") } },
	{ AT(0, "\x1f\x8b\x08"), { "gzipped twice", UNPACK("gzip -dc") } },
	{ AT(0, "PK\3\4"), { "a zip archive", "unpack it, and name the profile in it" } },
	{ AT(257, "ustar\0"), { "a tar archive", "unpack it, and name the profile in it" } },
	{ AT(257, "ustar  \0"), { "a tar archive", "unpack it, and name the profile in it" } },
};

/* Without a byte order mark, UTF-16 shows as ASCII with a NUL in every other byte. */
static bool has_nul_at_every_other(const u8 *data, size_t size, size_t first)
{
	size = MIN_OF(size, WIDE_TEXT_PROBE);
	for (size_t i = 0; i < size; i++) {
		if (i % 2 == first ? data[i] != 0 : !bytes_are_text(data + i, 1))
			return false;
	}
	return size >= 4;
}

const struct foreign_format *foreign_binary_format(const u8 *data, size_t size)
{
	static const struct foreign_format big = { "UTF-16 text", RECODE("UTF-16BE") };
	static const struct foreign_format little = { "UTF-16 text", RECODE("UTF-16LE") };

	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		const struct signature *known = &signatures[i];

		if (size >= known->offset + known->size &&
		    memcmp(data + known->offset, known->bytes, known->size) == 0)
			return &known->format;
	}
	if (has_nul_at_every_other(data, size, 0))
		return &big;
	return has_nul_at_every_other(data, size, 1) ? &little : NULL;
}

/* A text is of the format if it has `mark` and, unless that is NULL, `second`. */
struct marks {
	const char *mark, *second;
	struct foreign_format format;
};

#define SPEEDSCOPE                                                                                 \
	{                                                                                          \
		"a speedscope JSON file", "open it in speedscope, or have the profiler write "     \
					  "folded stacks or pprof, as with "                       \
					  "'py-spy record --format raw'"                           \
	}
#define CPUPROFILE                                                                                 \
	{                                                                                          \
		"a Chrome or Node.js CPU profile (.cpuprofile JSON)",                              \
			"open it in Chrome's DevTools or speedscope, or record with "              \
			"'ktally record -- node --perf-basic-prof'"                                \
	}
#define TRACE_EVENTS                                                                               \
	{                                                                                          \
		"a Chrome trace (trace event JSON)",                                               \
			"open it in Perfetto's UI or Chrome's DevTools, or record a Perfetto "     \
			"protobuf trace"                                                           \
	}
#define FIREFOX                                                                                    \
	{                                                                                          \
		"a Firefox Profiler (Gecko) JSON profile",                                         \
			"open it in the Firefox Profiler; if it was made from perf.data, give "    \
			"ktally that"                                                              \
	}

/* Both marks may be anywhere. The last row takes all other JSON. */
static const struct marks json_formats[] = {
	{ "speedscope.app", NULL, SPEEDSCOPE },
	{ "\"shared\"", "\"frames\"", SPEEDSCOPE },
	{ "\"traceEvents\"", NULL, TRACE_EVENTS },
	{ "\"ph\"", NULL, TRACE_EVENTS },
	{ "\"head\"",
	  "\"selfSize\"",
	  { "a Chrome or Node.js heap profile (.heapprofile JSON)",
	    "open it in Chrome's DevTools" } },
	{ "\"snapshot\"",
	  "\"node_fields\"",
	  { "a Chrome or Node.js heap snapshot (JSON)", "open it in Chrome's DevTools" } },
	{ "\"callFrame\"", NULL, CPUPROFILE },
	{ "\"head\"", "\"functionName\"", CPUPROFILE },
	{ "\"nodes\"", "\"startTime\"", CPUPROFILE },
	{ "\"linux-perf-json-version\"",
	  NULL,
	  { "the JSON of 'perf data convert'", VIA_PERF_DATA } },
	{ "\"filtered_total\"", NULL, { "the JSON of 'ktally report'", VIA_SOURCE } },
	{ "\"meta\"", "\"threads\"", FIREFOX },
	{ "\"meta\"", "\"interval\"", FIREFOX },
	{ "", NULL, { "JSON", "have the profiler write pprof or folded stacks" } },
};

static const struct marks markup_formats[] = {
	{ "<html",
	  NULL,
	  { "an HTML page, such as a flame graph or a server's error", VIA_SOURCE } },
	{ "<svg",
	  NULL,
	  { "an SVG image, such as a flame graph",
	    "give ktally the folded stacks or the profile that it was drawn from" } },
	{ "", NULL, { "HTML or XML", "have the profiler write pprof or folded stacks" } },
};

#define LEGACY_TEXT(kind)                                                                          \
	{                                                                                          \
		"a " kind " profile in pprof's legacy text format", VIA_PPROF                      \
	}
#define LEGACY_GO(kind)                                                                            \
	{                                                                                          \
		"a " kind " profile in pprof's legacy text format",                                \
			"fetch it without ?debug=1, or " VIA_PPROF                                 \
	}
#define CALLGRIND                                                                                  \
	{                                                                                          \
		"a callgrind or cachegrind profile",                                               \
			"it has no whole stacks: open it in KCachegrind or callgrind_annotate"     \
	}
#define PERF_REPORT                                                                                \
	{                                                                                          \
		"the text of 'perf report'", VIA_PERF_DATA                                         \
	}
#define PPROF_REPORT                                                                               \
	{                                                                                          \
		"a text report of pprof", VIA_SOURCE                                               \
	}

/* `mark` starts the text. Several of these first lines would pass for a folded stack. */
static const struct marks opening_formats[] = {
	{ "heap profile:", NULL, LEGACY_GO("heap") },
	{ "goroutine profile: total", NULL, LEGACY_GO("goroutine") },
	{ "threadcreate profile: total", NULL, LEGACY_GO("threadcreate") },
	{ "--- mutex:", NULL, LEGACY_GO("mutex") },
	{ "--- contention", NULL, LEGACY_GO("contention") },
	{ "--- heapz", NULL, LEGACY_TEXT("heap") },
	{ "--- threadz", NULL, LEGACY_TEXT("thread") },
	{ "--- symbol", NULL, LEGACY_TEXT("symbolized") },
	{ "heap_v2/",
	  NULL,
	  { "a jemalloc heap profile, in pprof's legacy text format",
	    "convert it with 'jeprof --collapsed PROGRAM FILE > out.folded'" } },
	{ "# callgrind format", NULL, CALLGRIND },
	{ "# tracer: ", NULL, { "an ftrace text trace", "open it in Perfetto's UI" } },
	{ "v8-version,",
	  NULL,
	  { "V8's log of --prof", "read it with 'node --prof-process FILE'" } },
	{ "version https://git-lfs",
	  NULL,
	  { "a Git LFS pointer", "fetch the file itself with 'git lfs pull'" } },
};

/* Each mark starts some line, after any indentation. */
static const struct marks line_formats[] = {
	{ "# Overhead", NULL, PERF_REPORT },
	{ "# Children", NULL, PERF_REPORT },
	{ "# Samples: ", NULL, PERF_REPORT },
	{ "# Total Lost Samples", NULL, PERF_REPORT },
	{ ". ... raw event: size",
	  NULL,
	  { "a raw dump of perf.data (perf report -D)", VIA_PERF_DATA } },
	{ "Percent |", NULL, { "the text of 'perf annotate'", VIA_PERF_DATA } },
	{ "Performance counter stats for",
	  NULL,
	  { "the text of 'perf stat'",
	    "it has no samples: use 'ktally record' or 'perf record'" } },
	{ "Profile: duration ", "Total ", { "the text of 'ktally report'", VIA_SOURCE } },
	{ "Showing nodes accounting for", NULL, PPROF_REPORT },
	{ "PeriodType: ", "Samples:", PPROF_REPORT },
	{ "-----------+-----------", NULL, PPROF_REPORT },
	{ "events: ", "fn=", CALLGRIND },
	{ "time_unit: ", "snapshot=", { "a massif heap profile", "read it with 'ms_print FILE'" } },
	{ "Flat profile:", NULL, { "the text of gprof", "it has no stacks: use 'ktally record'" } },
	{ "goroutine ",
	  "created by ",
	  { "a dump of Go's goroutines", "fetch /debug/pprof/goroutine without ?debug=2" } },
	{ "Full thread dump ",
	  NULL,
	  { "a Java thread dump", "fold it with FlameGraph's stackcollapse-jstack.pl" } },
	{ "@",
	  "]: ",
	  { "the output of bpftrace", "fold it with FlameGraph's stackcollapse-bpftrace.pl" } },
	{ "Sampling at ",
	  "-  ",
	  { "the output of BCC's profile", "run that with -f, to fold it" } },
};

static bool text_has(struct span text, const char *mark)
{
	return span_find(text, mark) != NULL;
}

static bool line_starts(struct span text, const char *mark)
{
	for (const u8 *at = text.start; (at = span_find((struct span){ at, text.end }, mark));
	     at++) {
		const u8 *before = at;

		while (before > text.start && before[-1] == ' ')
			before--;
		if (before == text.start || before[-1] == '\n' || before[-1] == '\r')
			return true;
	}
	return false;
}

static const struct foreign_format *find_format(const struct marks *table, size_t count,
						bool (*has)(struct span, const char *),
						struct span text)
{
	for (size_t i = 0; i < count; i++) {
		if (has(text, table[i].mark) && (!table[i].second || has(text, table[i].second)))
			return &table[i].format;
	}
	return NULL;
}

#define FIND_FORMAT(table, has, text) find_format(table, ARRAY_SIZE(table), has, text)

/* Folded stacks can start with "[unknown]" or "{main}". JSON has a string or an object next. */
static bool is_json(struct span text)
{
	if (span_cut_prefix(&text, "["))
		text = span_trim(text);
	return span_cut_prefix(&text, "{") && span_starts(span_trim(text), "\"");
}

static bool is_markup(struct span text)
{
	return span_starts(text, "<?xml") || span_starts(text, "<!") || span_starts(text, "<svg") ||
	       span_starts(text, "<html");
}

const struct foreign_format *foreign_text_format(const u8 *data, size_t size)
{
	struct span text = { data, data + size };
	const struct foreign_format *format;

	span_cut_prefix(&text, "\xef\xbb\xbf");
	text = span_trim(text);
	if (is_json(text))
		return FIND_FORMAT(json_formats, text_has, text);
	if (is_markup(text))
		return FIND_FORMAT(markup_formats, text_has, text);
	format = FIND_FORMAT(opening_formats, span_starts, text);
	if (format || folded_is_flawless(data, size))
		return format;
	return FIND_FORMAT(line_formats, line_starts, text);
}
