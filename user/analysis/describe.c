#include "analysis/describe.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "analysis/fraction.h"
#include "analysis/heap.h"

struct step {
	const char *unit; /* as profiles name it, or NULL */
	const char *symbol;
	double size;
};

static const struct step times[] = {
	{ "nanoseconds", "ns", 1 },
	{ "microseconds", "us", 1e3 },
	{ "milliseconds", "ms", 1e6 },
	{ "seconds", "s", 1e9 },
	{ 0 },
};

static const struct step sizes[] = {
	{ "bytes", "B", 1 },	 { "kilobytes", "KiB", 0x1p10 }, { "megabytes", "MiB", 0x1p20 },
	{ NULL, "GiB", 0x1p30 }, { NULL, "TiB", 0x1p40 },	 { 0 },
};

const char *describe_unit(const struct profile *profile, struct profile_type type)
{
	const char *name = profile_string(profile, type.name);

	if (!fnmatch("cpu-clock*_event", name, 0) || !fnmatch("task-clock*_event", name, 0) ||
	    !strcmp(name, "off-cpu_event"))
		return "nanoseconds";
	return profile_string(profile, type.unit);
}

static bool describe_in(const struct step *steps, double value, const char *unit,
			struct amount_text *amount)
{
	const struct step *given = steps, *shown = steps;
	double number;

	while (given->unit && strcmp(given->unit, unit) != 0 && strcmp(given->symbol, unit) != 0)
		given++;
	if (!given->unit)
		return false;
	number = value * given->size;
	/* What would be rounded up to the next unit belongs to it. */
	while (shown[1].symbol &&
	       fabs(number) >= shown[1].size - shown->size * (shown == steps ? 0.5 : 0.005))
		shown++;
	number /= shown->size;
	snprintf(amount->text, sizeof(amount->text), "%.*f%s",
		 shown == steps || fabs(number) >= 1e4 - 0.005 ? 0 : 2, number, shown->symbol);
	return true;
}

struct amount_text describe_amount(s64 value, const char *unit)
{
	struct amount_text amount;

	if (!value || (!describe_in(times, (double)value, unit, &amount) &&
		       !describe_in(sizes, (double)value, unit, &amount)))
		snprintf(amount.text, sizeof(amount.text), "%s",
			 fraction_text(value, fraction_decimals(unit)).text);
	return amount;
}

struct amount_text describe_rate(double per_second, const char *unit)
{
	struct amount_text amount, rate;

	if (per_second == 0)
		return (struct amount_text){ "0" };
	if (!describe_in(times, per_second, unit, &amount) &&
	    !describe_in(sizes, per_second, unit, &amount))
		snprintf(amount.text, sizeof(amount.text), "%.*f",
			 fabs(per_second) < 999.995 ? 2 : 0, per_second);
	snprintf(rate.text, sizeof(rate.text), "%.29s/s", amount.text);
	return rate;
}

struct moment {
	char day[16], time[16], zone[16];
	int milliseconds;
};

static struct moment moment_of(s64 ns)
{
	struct moment moment = { .milliseconds = (int)((u64)ns % NS_PER_SEC / 1000000) };
	time_t seconds = ns / (s64)NS_PER_SEC;
	struct tm fields = { 0 };

	localtime_r(&seconds, &fields);
	strftime(moment.day, sizeof(moment.day), "%F ", &fields);
	strftime(moment.time, sizeof(moment.time), "%T", &fields);
	strftime(moment.zone, sizeof(moment.zone), "%Z", &fields);
	return moment;
}

struct clock_text describe_clock_range(s64 start_ns, s64 end_ns)
{
	struct clock_text range = { "" };
	struct moment start, end;

	if (start_ns <= 0)
		return range;
	start = moment_of(start_ns);
	end = moment_of(MAX_OF(start_ns, end_ns));
	snprintf(range.text, sizeof(range.text), "%s%s.%03d to %s%s.%03d %s", start.day, start.time,
		 start.milliseconds, strcmp(start.day, end.day) != 0 ? end.day : "", end.time,
		 end.milliseconds, end.zone);
	return range;
}

static void describe_losses(const struct summary *summary, char *out, size_t size)
{
	if (summary->lost)
		snprintf(out, size, "%" PRId64 " lost (%.1f%%)", summary->lost,
			 100.0 * (double)summary->lost /
				 ((double)summary->lost + (double)summary->samples));
	else
		snprintf(out, size, summary->accounted ? "0 lost" : "no losses recorded");
}

static void describe_wholeness(const struct summary *summary, char *out, size_t size)
{
	/* Rounded down: 100% means all. */
	if (summary->samples && (summary->accounted || summary->truncated))
		snprintf(out, size, ", %s%.1f%% whole stacks", summary->accounted ? "" : "at most ",
			 floor(10 * summary_whole_percent(summary)) / 10);
	else
		snprintf(out, size, "%s", summary->samples ? ", whole stacks unknown" : "");
}

struct summary_text describe_summary(const struct profile *profile, const struct summary *summary)
{
	s64 duration = profile_header(profile)->duration_ns;
	struct amount_text time = { "unknown" };
	struct summary_text result;
	const char *doubt = profile_heap_doubt(profile);
	char losses[48], wholeness[48];

	if (duration)
		time = describe_amount(duration, "nanoseconds");
	describe_losses(summary, losses, sizeof(losses));
	describe_wholeness(summary, wholeness, sizeof(wholeness));
	if (summary->counted)
		snprintf(result.text, sizeof(result.text),
			 "duration %s, %" PRId64 " sample%s, %s%s%s%s", time.text, summary->samples,
			 summary->samples == 1 ? "" : "s", losses, wholeness,
			 doubt ? "; warning: " : "", doubt ?: "");
	else
		snprintf(result.text, sizeof(result.text),
			 "duration %s; samples, losses and whole stacks are not counted",
			 time.text);
	return result;
}
