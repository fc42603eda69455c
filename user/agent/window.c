#include "agent/window.h"

#include <stdlib.h>

#include "agent/encode.h"
#include "analysis/heap.h"

static int window_open_file(struct window *window, struct spool *spool, enum spool_kind kind,
			    struct outfile **file, struct ktally_error *err)
{
	const struct outfile_options options = { .durable = true };
	char path[PATH_MAX];
	int ret = spool_prepare(spool, err);

	if (ret)
		return ret;
	window->name = spool_next_name(spool, window->start_time);
	return outfile_open(spool_path(spool, &window->name, kind, path), &options, file, err);
}

void window_begin(struct window *window, struct session *session, struct spool *spool,
		  bool perf_data)
{
	window->begun = true;
	window->start_time = session_time(session) + (u64)realtime_offset();
	if (perf_data && !window_open_file(window, spool, SPOOL_PERF_DATA, &window->perf_data,
					   &window->perf_data_error))
		session_begin_recording(session, outfile_stream(window->perf_data));
}

int window_add(struct window *window, struct profile *piece, struct ktally_error *err)
{
	int ret;

	if (!window->profile) {
		window->profile = piece;
		return 0;
	}
	ret = profile_append(window->profile, piece, err);
	profile_free(piece);
	return ret;
}

void window_detach(struct window *window, struct session *session)
{
	if (window->perf_data)
		session_end_recording(session, &window->perf_data_error);
}

/* Encodes first and writes once, so that errno tells a full disk from other failures. */
static int write_pprof(const struct profile *profile, struct outfile *file,
		       struct ktally_error *err)
{
	struct encoded pprof;
	int ret = encode_profile(profile, &pprof, err);

	if (ret)
		return ret;
	if (fwrite(pprof.data, 1, pprof.size, outfile_stream(file)) != pprof.size)
		ret = error_errno(err, "cannot write the profile");
	free(pprof.data);
	return ret ? ret : outfile_commit(file, err);
}

int window_write(struct window *window, struct spool *spool, struct ktally_error *err)
{
	struct outfile *file = NULL;
	int ret = window_open_file(window, spool, SPOOL_WAITING, &file, err);

	profile_edit_header(window->profile)->time_ns = (s64)window->start_time;
	if (!ret)
		ret = write_pprof(window->profile, file, err);
	outfile_free(file);
	if (!ret && window->perf_data && !window->perf_data_error.code)
		outfile_commit(window->perf_data, &window->perf_data_error);
	return ret;
}

void window_reset(struct window *window)
{
	profile_free(window->profile);
	outfile_free(window->perf_data);
	*window = (struct window){ 0 };
}
