#include "server/worker.h"

#include <sys/eventfd.h>

#include "base/thread.h"
#include "binaries/file.h"

struct job_list {
	struct job *first, *last;
};

struct worker {
	struct answerer answerer;
	struct server *server; /* its own, or NULL */
	pthread_t thread;
	int signal_fd; /* an eventfd; negative while there is no thread */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t wake;
	struct job_list brief, waiting, finished;
	bool signalled, stopping;
};

static void list_append(struct job_list *list, struct job *job)
{
	job->next = NULL;
	if (list->first)
		list->last->next = job;
	else
		list->first = job;
	list->last = job;
}

static struct job *list_pop(struct job_list *list)
{
	struct job *job = list->first;

	if (job)
		list->first = job->next;
	return job;
}

static void answer_here(void *server, struct call *call, struct reply *reply)
{
	server_answer(server, call, reply);
	if (!reply_is_sound(reply, &call->request)) {
		reply_clear(reply);
		reply->answer = (struct answer){ .status = -EPROTO };
	}
}

struct worker *worker_new(const struct answerer *answerer)
{
	struct worker *worker = malloc(sizeof(*worker));

	if (!worker)
		return NULL;
	*worker = (struct worker){ .server = answerer ? NULL : server_new(),
				   .signal_fd = -1,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .wake = PTHREAD_COND_INITIALIZER };
	worker->answerer = answerer ? *answerer : (struct answerer){ answer_here, worker->server };
	if (answerer || worker->server)
		return worker;
	free(worker);
	return NULL;
}

void worker_free(struct worker *worker)
{
	if (worker)
		server_free(worker->server);
	free(worker);
}

static int open_next(void *places, struct file_query *query)
{
	return places_open_next(places, query);
}

static void worker_do(struct worker *worker, struct job *job)
{
	struct call call = {
		job->request, job->fd, job->addresses, { open_next, &job->places }, job->places.path
	};

	job->fd = -1;
	worker->answerer.answer(worker->answerer.context, &call, &job->reply);
}

static void *worker_run(void *context)
{
	struct worker *worker = context;

	pthread_setname_np(pthread_self(), worker->server ? "ktally-server" : "ktally-errands");
	pthread_mutex_lock(&worker->lock);
	for (;;) {
		struct job *job = list_pop(&worker->brief) ?: list_pop(&worker->waiting);
		bool stopping = worker->stopping;

		if (!job && stopping)
			break;
		if (!job) {
			pthread_cond_wait(&worker->wake, &worker->lock);
			continue;
		}
		pthread_mutex_unlock(&worker->lock);
		if (stopping && job->request.type == REQUEST_TABLE)
			job->reply.answer.status = -ECANCELED;
		else
			worker_do(worker, job);
		pthread_mutex_lock(&worker->lock);
		list_append(&worker->finished, job);
		if (!worker->signalled)
			worker->signalled = !eventfd_write(worker->signal_fd, 1);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

int worker_start(struct worker *worker, struct ktally_error *err)
{
	int failure;

	if (worker->signal_fd >= 0)
		return error_set(err, -EBUSY, "the binary server is running already");
	worker->signal_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (worker->signal_fd < 0)
		return error_errno(err, "cannot start the binary server");
	worker->stopping = worker->signalled = false;
	failure = thread_start(&worker->thread, worker_run, worker);
	if (!failure)
		return 0;
	file_close(&worker->signal_fd);
	errno = -failure;
	return error_errno(err, "cannot start a thread for the binary server");
}

void worker_stop(struct worker *worker)
{
	if (worker->signal_fd < 0)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->stopping = true;
	pthread_cond_signal(&worker->wake);
	pthread_mutex_unlock(&worker->lock);
	pthread_join(worker->thread, NULL);
	worker->signalled = false;
	file_close(&worker->signal_fd);
}

int worker_fd(const struct worker *worker)
{
	return worker->signal_fd;
}

/* A brief look is quick, and the sooner it comes, the less time a file has had to change. */
void worker_submit(struct worker *worker, struct job *job)
{
	if (worker->signal_fd < 0) {
		worker_do(worker, job);
		list_append(&worker->finished, job);
		return;
	}
	pthread_mutex_lock(&worker->lock);
	list_append(job->request.flags & OPEN_BRIEFLY ? &worker->brief : &worker->waiting, job);
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->wake);
}

struct job *worker_take(struct worker *worker)
{
	struct job *job;
	eventfd_t count;

	pthread_mutex_lock(&worker->lock);
	job = list_pop(&worker->finished);
	if (!job && worker->signalled) {
		eventfd_read(worker->signal_fd, &count);
		worker->signalled = false;
	}
	pthread_mutex_unlock(&worker->lock);
	return job;
}
