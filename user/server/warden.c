#include "server/warden.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/resident.h"
#include "binaries/file.h"

/* If a child cannot be started, the next try waits for so long. */
#define RETRY_NS NS_PER_SEC
/* Past so many, the list of refused files starts anew. It then takes about 2 MB. */
#define MAX_REFUSED 65536
/* Anyone can make new files, so past so many failures only every second, fourth... is logged. */
#define ALWAYS_LOGGED 32
/* At worst: in a child that was dead, in one that is full, in a new one, and without DWARF. */
#define MAX_TRIES 4

/* A binary that the store takes to be open: all that is needed to open it in another child. */
struct lodger {
	struct request opening;
	int fd;
	u64 file;  /* its key among the refused */
	u64 child; /* the number of the child that has it open */
	int lines_problem;
};

struct warden {
	const struct ktally_log *log;
	u64 seed;

	pthread_mutex_t turn; /* held for a whole request; guards all below */
	struct child_limits limits;
	bool started, told_of_guards;
	u64 child_number, retry_time, complaints;
	struct map lodgers; /* by the store's number */
	struct map refused; /* a set */
	VEC(struct child *) dying;

	pthread_mutex_t lock; /* to change these two, hold both; to read them, either */
	struct child *child;
	struct warden_stats stats;
};

struct warden *warden_new(const struct ktally_log *log)
{
	struct warden *warden = malloc(sizeof(*warden));

	if (!warden)
		return NULL;
	*warden = (struct warden){ .log = log,
				   .turn = PTHREAD_MUTEX_INITIALIZER,
				   .lock = PTHREAD_MUTEX_INITIALIZER };
	arc4random_buf(&warden->seed, sizeof(warden->seed));
	return warden;
}

static bool warden_may_complain(struct warden *warden)
{
	u64 count = ++warden->complaints;

	return count <= ALWAYS_LOGGED || !(count & (count - 1));
}

static int warden_spawn(struct warden *warden, struct ktally_error *err)
{
	struct child *child;
	int ret = child_start(&warden->limits, &child, err);

	if (ret)
		return ret;
	warden->child_number++;
	pthread_mutex_lock(&warden->lock);
	warden->child = child;
	pthread_mutex_unlock(&warden->lock);
	return 0;
}

static bool warden_has_child(struct warden *warden)
{
	struct ktally_error err;

	if (!warden->child && warden->started && clock_ns(CLOCK_MONOTONIC) >= warden->retry_time &&
	    warden_spawn(warden, &err)) {
		warden->retry_time = clock_ns(CLOCK_MONOTONIC) + RETRY_NS;
		if (warden_may_complain(warden))
			log_warn(warden->log, "%s; until it starts, nothing gets names",
				 err.message);
	}
	return warden->child;
}

static void warden_bury(struct warden *warden)
{
	size_t kept = 0;

	vec_for_each(child, &warden->dying) {
		if (child_has_ended(*child))
			child_free(*child);
		else
			warden->dying.items[kept++] = *child;
	}
	warden->dying.count = kept;
}

/* Ends the child, and says in `end` how it ended. */
static void warden_dismiss(struct warden *warden, char *end, size_t size)
{
	struct child *child = warden->child;
	bool ended = child_kill(child);

	child_describe_end(child, end, size);
	pthread_mutex_lock(&warden->lock);
	warden->stats.cpu_ns += child_cpu_ns(child);
	warden->child = NULL;
	pthread_mutex_unlock(&warden->lock);
	if (ended || vec_push(&warden->dying, child))
		child_free(child);
}

/* Unless `path` is NULL, that file is refused from now on. */
static void warden_note_failure(struct warden *warden, enum server_failure failure,
				const char *path, u64 file)
{
	static const char *const deeds[SERVER_FAILURE_COUNT] = {
		[SERVER_HUNG] = "hung",
		[SERVER_UNSOUND] = "gave an unsound answer",
		[SERVER_OUT_OF_MEMORY] = "reached its memory limit",
	};
	char end[64];

	warden_dismiss(warden, end, sizeof(end));
	if (warden->refused.count == MAX_REFUSED)
		map_clear(&warden->refused);
	if (path)
		map_insert(&warden->refused, file);
	pthread_mutex_lock(&warden->lock);
	warden->stats.failures[failure]++;
	warden->stats.refused_files = warden->refused.count;
	pthread_mutex_unlock(&warden->lock);
	if (!warden_may_complain(warden))
		return;
	if (path)
		log_warn(warden->log,
			 "the binary server %s while it read %s; starting another, which will not "
			 "get that file",
			 deeds[failure] ?: end, path);
	else
		log_warn(warden->log, "the binary server %s; starting another",
			 deeds[failure] ?: end);
}

/* The device is part of the key, so that nobody can get another's file refused by imitating it. */
static u64 file_key(const struct warden *warden, int fd)
{
	struct stat status = { 0 };
	u64 hash;

	fstat(fd, &status);
	hash = hash_bytes(warden->seed, &status.st_dev, sizeof(status.st_dev));
	hash = hash_bytes(hash, &status.st_ino, sizeof(status.st_ino));
	hash = hash_bytes(hash, &status.st_size, sizeof(status.st_size));
	return hash_bytes(hash, &status.st_mtim, sizeof(status.st_mtim));
}

static void lodger_free(struct lodger *lodger)
{
	if (lodger)
		file_close(&lodger->fd);
	free(lodger);
}

static void warden_evict(struct warden *warden, u64 binary)
{
	lodger_free(map_get(&warden->lodgers, binary));
	map_remove(&warden->lodgers, binary);
}

/* Makes the call, and before it the opening, if this child has not had that. As child_call(). */
static int lodger_call(struct warden *warden, struct lodger *lodger, const struct call *call,
		       struct reply *reply)
{
	struct call opening = { .request = lodger->opening,
				.fd = lodger->fd,
				.finder = call->finder };
	bool dwarf = !(lodger->opening.flags & OPEN_NO_LINES);

	if (lodger->child != warden->child_number) {
		int status = child_call(warden->child, &opening, dwarf, reply);

		if (status || reply->answer.status)
			return status;
		lodger->child = warden->child_number;
		lodger->opening.stamp = reply->answer.identity.stamp;
		if (call->request.type == REQUEST_OPEN)
			return 0;
		reply_clear(reply);
	}
	return child_call(warden->child, call, dwarf, reply);
}

/*
 * The child has run out of memory. Gives 0 if another try may do better: in a child that holds
 * nothing else, and then without DWARF. Otherwise it gives the status of the answer.
 */
static int lodger_economize(struct warden *warden, struct lodger *lodger, const struct call *call,
			    bool was_alone)
{
	bool reads_dwarf =
		call->request.type == REQUEST_NAMES && !(lodger->opening.flags & OPEN_NO_LINES);

	/* The store goes on without this table, and the names may well fit. */
	if (was_alone && call->request.type == REQUEST_TABLE)
		return -ENOMEM;
	warden_note_failure(warden, SERVER_OUT_OF_MEMORY,
			    was_alone && !reads_dwarf ? call->path : NULL, lodger->file);
	if (was_alone && reads_dwarf) {
		lodger->opening.flags |= OPEN_NO_LINES;
		lodger->lines_problem = FILE_TOO_LARGE;
	}
	return 0;
}

static enum server_failure failure_of(int status)
{
	return status == -ETIMEDOUT ? SERVER_HUNG
	       : status == -EPROTO  ? SERVER_UNSOUND
				    : SERVER_DIED;
}

/* Gives 0 if the reply has the child's answer, or else the status to answer with. */
static int lodger_ask(struct warden *warden, struct lodger *lodger, const struct call *call,
		      struct reply *reply)
{
	for (int try = 0; try < MAX_TRIES; try++) {
		bool alone;
		int status;

		if (map_find(&warden->refused, lodger->file))
			return FILE_HARMFUL;
		if (!warden_has_child(warden))
			return warden->started ? -EAGAIN : -ECANCELED;
		alone = !warden->child->calls;
		status = lodger_call(warden, lodger, call, reply);
		if (status) {
			/* A child that was killed or stopped between requests says nothing of the
			 * file. */
			bool guilty = status != -ENOMEM && child_has_begun(warden->child, status);

			warden_note_failure(warden, failure_of(status), guilty ? call->path : NULL,
					    lodger->file);
			continue;
		}
		if (reply->answer.status != -ENOMEM)
			return 0;
		if (lodger_economize(warden, lodger, call, alone))
			return 0;
		*reply = (struct reply){ 0 };
	}
	return map_find(&warden->refused, lodger->file) ? FILE_HARMFUL : -EAGAIN;
}

/* Takes over the call's descriptor. */
static struct lodger *lodger_new(const struct warden *warden, struct call *call)
{
	struct lodger *lodger = malloc(sizeof(*lodger));

	if (!lodger)
		return NULL;
	*lodger = (struct lodger){ .opening = call->request,
				   .fd = call->fd,
				   .file = file_key(warden, call->fd) };
	call->fd = -1;
	return lodger;
}

static int warden_open(struct warden *warden, struct call *call, struct reply *reply)
{
	struct lodger *lodger = lodger_new(warden, call);
	int status = lodger ? lodger_ask(warden, lodger, call, reply) : -ENOMEM;
	struct map_entry *entry;

	if (!status && !reply->answer.status && !(call->request.flags & OPEN_BRIEFLY)) {
		warden_evict(warden, call->request.binary);
		entry = map_insert(&warden->lodgers, call->request.binary);
		if (entry) {
			entry->pointer = lodger;
			return 0;
		}
		status = -ENOMEM;
	}
	lodger_free(lodger);
	return status;
}

static int warden_dispatch(struct warden *warden, struct call *call, struct reply *reply)
{
	struct lodger *lodger = map_get(&warden->lodgers, call->request.binary);
	u32 type = call->request.type;
	bool reads = type == REQUEST_TABLE || type == REQUEST_NAMES;
	int status = 0;

	if (type == REQUEST_OPEN)
		return warden_open(warden, call, reply);
	if (!lodger)
		return reads ? -EBADF : 0;
	if (reads || (warden->child && lodger->child == warden->child_number))
		status = lodger_ask(warden, lodger, call, reply);
	if (type == REQUEST_NAMES && !reply->answer.lines_problem)
		reply->answer.lines_problem = lodger->lines_problem;
	/* An answer without descriptors tells the store that the binary is closed. */
	if (type == REQUEST_CLOSE || (reads && !reply->answer.descriptors))
		warden_evict(warden, call->request.binary);
	return status;
}

static void warden_answer(void *context, struct call *call, struct reply *reply)
{
	struct warden *warden = context;
	int status;

	pthread_mutex_lock(&warden->turn);
	status = warden_dispatch(warden, call, reply);
	pthread_mutex_unlock(&warden->turn);
	file_close(&call->fd);
	if (status) {
		reply_clear(reply);
		reply->answer = (struct answer){ .status = status };
	}
}

struct answerer warden_answerer(struct warden *warden)
{
	return (struct answerer){ warden_answer, warden };
}

static void warden_tell_of_guards(struct warden *warden)
{
	int guards = warden->child->guards;

	if (warden->told_of_guards)
		return;
	warden->told_of_guards = true;
	log_debug(warden->log, "the binary server has %s, and %s",
		  guards & GUARD_NAMESPACES ? "namespaces of its own" : "the agent's namespaces",
		  guards & GUARD_EMPTY_ROOT ? "an empty root folder" : "the agent's root folder");
}

int warden_start(struct warden *warden, const struct child_limits *limits, struct ktally_error *err)
{
	int ret;

	pthread_mutex_lock(&warden->turn);
	warden->limits = *limits;
	warden->retry_time = 0;
	ret = warden_spawn(warden, err);
	warden->started = !ret;
	if (!ret)
		warden_tell_of_guards(warden);
	pthread_mutex_unlock(&warden->turn);
	return ret;
}

void warden_stop(struct warden *warden)
{
	pthread_mutex_lock(&warden->turn);
	warden->started = false;
	if (warden->child)
		warden_dismiss(warden, NULL, 0);
	warden_bury(warden);
	pthread_mutex_unlock(&warden->turn);
}

void warden_tend(struct warden *warden)
{
	if (pthread_mutex_trylock(&warden->turn))
		return;
	if (warden->child && child_has_ended(warden->child))
		warden_note_failure(warden, SERVER_DIED, NULL, 0);
	warden_has_child(warden);
	warden_bury(warden);
	pthread_mutex_unlock(&warden->turn);
}

struct warden_stats warden_get_stats(struct warden *warden)
{
	struct warden_stats stats;

	pthread_mutex_lock(&warden->lock);
	stats = warden->stats;
	if (warden->child) {
		stats.cpu_ns += child_cpu_ns(warden->child);
		stats.memory = resident_size((u32)warden->child->pid);
	}
	pthread_mutex_unlock(&warden->lock);
	return stats;
}

void warden_free(struct warden *warden)
{
	if (!warden)
		return;
	warden_stop(warden);
	vec_for_each(child, &warden->dying)
		child_free(*child);
	vec_free(&warden->dying);
	map_for_each(entry, &warden->lodgers)
		lodger_free(entry->pointer);
	map_free(&warden->lodgers);
	map_free(&warden->refused);
	free(warden);
}
