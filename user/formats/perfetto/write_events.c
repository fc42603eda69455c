#include "formats/perfetto/write_events.h"

#include <string.h>

#define FLUSH_BYTES (256 << 10)
#define IDLE_NAME "swapper"

struct bundle {
	VEC(ProtobufCBinaryData) events;
	bool follows_loss;
	bool idle; /* as the last switch was written */
};

static s64 number_of(const struct trace_event *trace, const char *name)
{
	return (s64)trace_event_field(trace, name)->number;
}

static void append(struct bundles *bundles, const struct event *event, Pftrace__Event *message)
{
	ProtobufCBinaryData packed;

	message->time = event->time;
	message->tid = event->tid;
	packed.len = pftrace__event__get_packed_size(message);
	packed.data = arena_alloc(&bundles->packed, packed.len);
	if (packed.data && !vec_push(&bundles->cpus.items[event->cpu].events, packed))
		pftrace__event__pack(message, packed.data);
	else
		bundles->out->status = -ENOMEM;
}

/*
 * Switches between untraced tasks are not recorded, so we do not know how long one of those ran.
 * They are written as the idle task, which Perfetto leaves blank. So is any task before it becomes
 * traced.
 */
static void add_switch(struct bundles *bundles, const struct event *event)
{
	struct bundle *bundle = &bundles->cpus.items[event->cpu];
	const struct trace_event *trace = event->trace;
	Pftrace__Event message = PFTRACE__EVENT__INIT;
	Pftrace__Switch change = PFTRACE__SWITCH__INIT;

	change.prev_tid = trace->task.traced && !bundle->idle ? trace->task.tid : 0;
	change.prev_comm = (char *)(change.prev_tid ? trace->task.comm : IDLE_NAME);
	change.prev_prio = number_of(trace, "prev_prio");
	change.prev_state = change.prev_tid ? number_of(trace, "prev_state") : 0;
	change.next_tid = trace->other.traced ? trace->other.tid : 0;
	change.next_comm = (char *)(change.next_tid ? trace->other.comm : IDLE_NAME);
	change.next_prio = number_of(trace, "next_prio");
	bundle->idle = !change.next_tid;
	message.sched_switch = &change;
	append(bundles, event, &message);
}

static void add_waking(struct bundles *bundles, const struct event *event)
{
	Pftrace__Event message = PFTRACE__EVENT__INIT;
	Pftrace__Waking waking = PFTRACE__WAKING__INIT;

	waking.comm = (char *)event->trace->other.comm;
	waking.tid = event->trace->other.tid;
	waking.prio = number_of(event->trace, "prio");
	waking.success = true;
	waking.target_cpu = number_of(event->trace, "target_cpu");
	message.sched_waking = &waking;
	append(bundles, event, &message);
}

/*
 * In a marker such as "B|PID|name", replaces the pid that the program wrote with the kernel's. The
 * two differ in a container, and Perfetto would then put the slice on a thread that does not exist.
 */
static void add_marker(struct bundles *bundles, const struct event *event)
{
	const char *text = trace_event_field(event->trace, "buf")->text;
	Pftrace__Event message = PFTRACE__EVENT__INIT;
	Pftrace__Marker marker = PFTRACE__MARKER__INIT;
	size_t digits = text[0] && text[1] == '|' ? strspn(text + 2, "0123456789") : 0;
	char *renumbered = NULL;

	if (digits && event->pid &&
	    asprintf(&renumbered, "%c|%u%s", text[0], event->pid, text + 2 + digits) < 0) {
		bundles->out->status = -ENOMEM;
		return;
	}
	marker.text = renumbered ? renumbered : (char *)text;
	message.marker = &marker;
	append(bundles, event, &message);
	free(renumbered);
}

static void add_cpu_state(struct bundles *bundles, const struct event *event, bool idle)
{
	Pftrace__Event message = PFTRACE__EVENT__INIT;
	Pftrace__CpuState state = PFTRACE__CPU_STATE__INIT;

	state.state = number_of(event->trace, "state");
	state.cpu = number_of(event->trace, "cpu_id");
	*(idle ? &message.cpu_idle : &message.cpu_frequency) = &state;
	append(bundles, event, &message);
}

static void add_generic(struct bundles *bundles, const struct event *event)
{
	const struct trace_event *trace = event->trace;
	Pftrace__Event message = PFTRACE__EVENT__INIT;
	Pftrace__Generic generic = PFTRACE__GENERIC__INIT;

	if (vec_reserve(&bundles->fields, trace->field_count) ||
	    vec_reserve(&bundles->field_pointers, trace->field_count)) {
		bundles->out->status = -ENOMEM;
		return;
	}
	for (size_t i = 0; i < trace->field_count; i++) {
		const struct trace_field *from = &trace->fields[i];
		Pftrace__Generic__Field field = PFTRACE__GENERIC__FIELD__INIT;

		field.name = (char *)from->name;
		if (from->kind == TRACE_TEXT)
			field.text = (char *)from->text;
		else if (from->kind == TRACE_SIGNED)
			SET_FIELD(field, signed_number, (s64)from->number);
		else
			SET_FIELD(field, unsigned_number, from->number);
		bundles->fields.items[i] = field;
		bundles->field_pointers.items[i] = &bundles->fields.items[i];
	}
	generic.name = (char *)trace->name;
	generic.fields = bundles->field_pointers.items;
	generic.n_fields = trace->field_count;
	message.generic = &generic;
	append(bundles, event, &message);
}

static void flush_cpu(struct bundles *bundles, u32 cpu)
{
	struct bundle *bundle = &bundles->cpus.items[cpu];
	Pftrace__Packet packet = PFTRACE__PACKET__INIT;
	Pftrace__Bundle message = PFTRACE__BUNDLE__INIT;

	if (!bundle->events.count && !bundle->follows_loss)
		return;
	message.cpu = cpu;
	message.events = bundle->events.items;
	message.n_events = bundle->events.count;
	message.has_follows_loss = message.follows_loss = bundle->follows_loss;
	packet.bundle = &message;
	packet_write(bundles->out, MAIN_SEQUENCE, &packet);
	bundle->events.count = 0;
	bundle->follows_loss = false;
}

static void add_gap(struct bundles *bundles, u32 cpu)
{
	flush_cpu(bundles, cpu);
	bundles->cpus.items[cpu].follows_loss = true;
	bundles->cpus.items[cpu].idle = false;
}

static bool is_event(const struct trace_event *trace, const char *group, const char *name)
{
	return strcmp(trace->name, name) == 0 && strcmp(trace->group, group) == 0;
}

void bundles_add(struct bundles *bundles, const struct event *event)
{
	const struct trace_event *trace = event->trace;

	while (bundles->cpus.count <= event->cpu) {
		if (vec_push(&bundles->cpus, (struct bundle){ 0 })) {
			bundles->out->status = -ENOMEM;
			return;
		}
	}
	if (trace->kind == TRACE_GAP)
		add_gap(bundles, event->cpu);
	else if (trace->kind == TRACE_SWITCH)
		add_switch(bundles, event);
	else if (trace->kind == TRACE_MARKER)
		add_marker(bundles, event);
	/* A task that is never seen to run would show as runnable for ever. */
	else if (trace->other.traced && is_event(trace, "sched", "sched_waking"))
		add_waking(bundles, event);
	else if (is_event(trace, "power", "cpu_idle"))
		add_cpu_state(bundles, event, true);
	else if (is_event(trace, "power", "cpu_frequency"))
		add_cpu_state(bundles, event, false);
	else
		add_generic(bundles, event);
	if (bundles->packed.size >= FLUSH_BYTES)
		bundles_flush(bundles);
}

void bundles_flush(struct bundles *bundles)
{
	for (u32 cpu = 0; cpu < bundles->cpus.count; cpu++)
		flush_cpu(bundles, cpu);
	arena_free(&bundles->packed);
}

void bundles_free(struct bundles *bundles)
{
	vec_for_each(bundle, &bundles->cpus)
		vec_free(&bundle->events);
	vec_free(&bundles->cpus);
	arena_free(&bundles->packed);
	vec_free(&bundles->fields);
	vec_free(&bundles->field_pointers);
}
