/*
 * No system call gives a task's number outside the caller's PID namespace, but a tracepoint does.
 * waitid() fires sched_process_wait with that number, before it checks whether the task is a child
 * of the caller.
 */
#include "ftrace/pid_probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "ftrace/decoder.h"
#include "ftrace/instance.h"

/* The kernel's PROC_PID_INIT_INO. */
#define FIRST_NAMESPACE 0xeffffffc
#define BUFFER_BYTES 8192

struct pid_probe {
	struct instance instance;
	struct trace_reader *reader;
	struct trace_decoder *decoder;
	const struct ktally_log *log;
};

static int read_last_event(struct pid_probe *probe, struct trace_event *event,
			   struct ktally_error *err)
{
	int status = trace_reader_fill(probe->reader, UINT64_MAX, err), tag = 0;
	struct raw_record record;

	while (!status && trace_reader_next(probe->reader, UINT64_MAX, &record))
		tag = trace_decoder_decode(probe->decoder, &record, event);
	if (!status && tag <= 0)
		return error_set(err, tag ? tag : -ENODATA,
				 "cannot learn the kernel's numbers for tasks in this PID "
				 "namespace; trace from the host's");
	return status;
}

/* Writes a marker to learn the kernel's tid for this thread, and then traces only this thread. */
static int trace_own_waits(struct pid_probe *probe, struct ktally_error *err)
{
	struct ktally_ftrace *ftrace = probe->instance.ftrace;
	struct trace_event event;
	char tid[16];
	int status = instance_set_option(&probe->instance, "event-fork", false, err);

	/* Use a clock that all CPUs share, so that the waits are read back in order. */
	status = status ?: ktally_ftrace_set_clock(ftrace, "mono", err);
	status = status ?: ktally_ftrace_set_buffer_size(ftrace, BUFFER_BYTES, err);
	status = status
			 ?: trace_decoder_add(probe->decoder, ftrace, MARKER_GROUP, MARKER_NAME, 1,
					      err);
	status = status
			 ?: trace_decoder_add(probe->decoder, ftrace, "sched", "sched_process_wait",
					      1, err);
	status = status ?: trace_reader_new(ftrace, &probe->reader, err);
	status = status ?: ktally_ftrace_set_tracing(ftrace, true, err);
	status = status ?: ktally_ftrace_write_marker(ftrace, "who am I", err);
	status = status ?: read_last_event(probe, &event, err);
	if (status)
		return status;
	snprintf(tid, sizeof(tid), "%u\n", event.task.tid);
	status = ftrace_append(ftrace, "set_event_pid", tid, err);
	return status ?: ktally_ftrace_enable_event(ftrace, "sched", "sched_process_wait", err);
}

int pid_probe_new(struct ktally_ftrace *top, const struct ktally_log *log,
		  struct pid_probe **result, struct ktally_error *err)
{
	struct pid_probe *probe;
	struct stat namespace;
	int status;

	*result = NULL;
	if (stat("/proc/self/ns/pid", &namespace) != 0 || namespace.st_ino == FIRST_NAMESPACE)
		return 0;
	probe = calloc(1, sizeof(*probe));
	if (!probe)
		return error_no_memory(err);
	probe->log = log;
	probe->decoder = trace_decoder_new(false);
	status =
		probe->decoder ? instance_create(top, &probe->instance, err) : error_no_memory(err);
	status = status ?: trace_own_waits(probe, err);
	if (status)
		pid_probe_free(probe);
	else
		*result = probe;
	return status;
}

void pid_probe_free(struct pid_probe *probe)
{
	if (!probe)
		return;
	trace_reader_free(probe->reader);
	trace_decoder_free(probe->decoder);
	instance_remove(&probe->instance, probe->log);
	free(probe);
}

int pid_probe_ask(struct pid_probe *probe, u32 tid, u32 *kernel_tid, struct ktally_error *err)
{
	struct trace_event event;
	siginfo_t ignored;
	int status;

	*kernel_tid = tid;
	if (!probe || (s32)tid <= 0)
		return 0;
	waitid(P_PID, tid, &ignored, WEXITED | WNOHANG | WNOWAIT);
	status = read_last_event(probe, &event, err);
	*kernel_tid = status ? 0 : (u32)trace_event_field(&event, "pid")->number;
	return status;
}
