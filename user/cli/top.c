#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/children.h"
#include "cli/cli.h"
#include "cli/record_summary.h"
#include "cli/top_draw.h"
#include "cli/top_feed.h"
#include "cli/top_options.h"
#include "io/outputs.h"

#define DEFAULT_WINDOW_NS (10 * NS_PER_SEC)
#define PLAIN_DURATION_NS (3 * NS_PER_SEC)
#define CUT_INTERVAL_NS NS_PER_SEC
#define MAX_KEPT_MESSAGES 10

/* Messages would be written across the screen, so they wait for its end. Any thread may add one. */
struct held_messages {
	pthread_mutex_t lock;
	bool holding;
	size_t count;
	struct {
		enum ktally_log_level level;
		char *text;
	} first[MAX_KEPT_MESSAGES];
	char unseen[1024]; /* the latest, until the view has taken it */
};

struct live_top {
	struct top_options options;
	struct ktally_log log;
	struct held_messages messages;
	struct screen *screen; /* NULL if there is no terminal */
	struct feed feed;
	struct view view;
	struct children children;
	u64 next_cut, lost_seen;
	char replaceable[PATH_MAX]; /* a file that the user has been warned of */
	bool quit, told_of_children;
};

static void on_message(void *context, enum ktally_log_level level, const char *message)
{
	struct held_messages *held = context;

	pthread_mutex_lock(&held->lock);
	if (!held->holding || !isatty(STDERR_FILENO)) {
		log_write(&cli_log, level, "%s", message);
	} else if (level != KTALLY_LOG_DEBUG && held->count++ < MAX_KEPT_MESSAGES) {
		held->first[held->count - 1].level = level;
		held->first[held->count - 1].text = strdup(message);
	}
	if (level != KTALLY_LOG_DEBUG)
		snprintf(held->unseen, sizeof(held->unseen), "%s", message);
	pthread_mutex_unlock(&held->lock);
}

static void messages_hold(struct held_messages *held, bool holding)
{
	pthread_mutex_lock(&held->lock);
	held->holding = holding;
	for (size_t i = 0; i < MIN_OF(held->count, MAX_KEPT_MESSAGES); i++) {
		log_write(&cli_log, held->first[i].level, "%s", held->first[i].text ?: "");
		free(held->first[i].text);
	}
	if (held->count > MAX_KEPT_MESSAGES)
		log_info(&cli_log, "and %zu more messages", held->count - MAX_KEPT_MESSAGES);
	held->count = 0;
	pthread_mutex_unlock(&held->lock);
}

static struct top_status top_status(const struct live_top *top)
{
	return (struct top_status){ top->options.target, &top->feed.stats,
				    top->screen && !top->feed.capture,
				    !top->view.tables[0].rows.count &&
					    cli_target_is_absent(&top->options.sampling.target) };
}

static void top_redraw(struct live_top *top)
{
	struct top_status status = top_status(top);
	struct held_messages *held = &top->messages;

	if (!top->screen)
		return;
	pthread_mutex_lock(&held->lock);
	if (*held->unseen && !top->view.prompt) {
		memcpy(top->view.message, held->unseen, sizeof(held->unseen));
		*held->unseen = '\0';
	}
	pthread_mutex_unlock(&held->lock);
	top_draw(top->screen, &top->view, &status);
}

/* What is about to be saved must stay as it is seen. */
static int top_update_view(struct live_top *top, struct ktally_error *err)
{
	struct profile *profile;

	if (top->view.paused || top->view.prompt == PROMPT_SAVE)
		return 0;
	return recent_profile(&top->feed.recent, &profile, err)
		       ?: view_set_profile(&top->view, profile, err);
}

/* Warns once of a file that is there already. Gives whether to go on. */
static bool top_may_write(struct live_top *top, const char *path)
{
	struct view *view = &top->view;
	struct stat status;
	bool exists = stat(path, &status) == 0;

	if (outfile_named_descriptor(path) >= 0 || (exists && !S_ISREG(status.st_mode))) {
		snprintf(view->message, sizeof(view->message), "name a regular file");
		return false;
	}
	if (!exists || strcmp(path, top->replaceable) == 0)
		return true;
	snprintf(top->replaceable, sizeof(top->replaceable), "%s", path);
	snprintf(view->message, sizeof(view->message), "that file exists: Enter again replaces it");
	return false;
}

static int top_write(struct live_top *top, const char *path, struct ktally_error *err)
{
	const struct view *view = &top->view;
	struct outputs_options options = { .paths = &path,
					   .path_count = 1,
					   .frames = view->frames == FRAMES_SCRIPT ? FRAMES_UNSET
										   : view->frames,
					   .title = top->options.target,
					   .file = cli_outfile_options(),
					   .log = &top->log };
	struct profile_list list = { 0 };
	struct outputs *outputs = NULL;
	struct profile *copy = NULL;
	int ret = outputs_open(&options, top->feed.store, &outputs, err);

	if (!ret && outputs_stream_path(outputs))
		ret = error_set(
			err, -EINVAL,
			"that format needs each sample's time: use .pb.gz, .html, .folded or .txt");
	ret = ret ?: view_copy_profile(&top->view, &copy, err);
	ret = ret ?: profile_list_add(&list, &(struct profile_entry){ .profile = copy }, err);
	if (!ret) {
		outputs_set_profiles(outputs, &list, false);
		ret = outputs_finish(outputs, err);
	}
	outputs_free(outputs);
	return ret;
}

/* After a failure the prompt stays, so that the name can be corrected. */
static void top_save(struct live_top *top)
{
	struct view *view = &top->view;
	struct ktally_error why;

	if (!top_may_write(top, view->path))
		return;
	if (top_write(top, view->path, &why)) {
		snprintf(view->message, sizeof(view->message), "%s", why.message);
		return;
	}
	view->prompt = PROMPT_NONE;
	*top->replaceable = '\0';
	log_info(&top->log, "wrote %s", view->path);
}

static int top_press(struct live_top *top, int key, struct ktally_error *err)
{
	int request = key == SCREEN_GONE ? VIEW_QUIT : view_press(&top->view, key, err);

	top->quit = request == VIEW_QUIT;
	if (request == VIEW_SAVE)
		top_save(top);
	if (request == VIEW_CLEAR && top->feed.capture) {
		recent_clear(&top->feed.recent);
		top->view.paused = false;
	}
	if (request == VIEW_CLEAR || request == VIEW_RESUME)
		return top_update_view(top, err);
	return MIN_OF(request, 0);
}

static int top_read_keys(void *context, struct ktally_error *err)
{
	struct live_top *top = context;
	bool pressed = false;
	int ret = 0, key;

	while (!ret && !top->quit && (key = screen_next_key(top->screen)) != SCREEN_NO_KEY) {
		ret = top_press(top, key, err);
		pressed = true;
	}
	if (pressed && !ret && !top->quit)
		top_redraw(top);
	return ret ?: top->quit;
}

static int top_service(void *context, struct ktally_error *err)
{
	struct live_top *top = context;

	return capture_service(top->feed.capture, err) ?: capture_target_gone(top->feed.capture);
}

static void top_advise(struct live_top *top)
{
	const struct capture_stats *stats = &top->feed.stats;
	struct view *view = &top->view;

	if (view->prompt)
		return;
	if (stats->taken - stats->recorded > top->lost_seen)
		snprintf(view->message, sizeof(view->message), "Samples were lost because %s",
			 summary_main_loss_cure(stats));
	top->lost_seen = stats->taken - stats->recorded;
	if (!top->told_of_children && children_are_busy(&top->children)) {
		snprintf(view->message, sizeof(view->message),
			 "The target's children are busy, and not sampled: add --descendants");
		top->told_of_children = true;
	}
}

/* The first cuts come sooner, so that there is something to see. */
static int top_tick(void *context, u64 elapsed_ns, struct ktally_error *err)
{
	struct live_top *top = context;
	int ret;

	children_watch(&top->children, elapsed_ns);
	if (elapsed_ns < top->next_cut)
		return 0;
	top->next_cut = elapsed_ns + MIN_OF(elapsed_ns, CUT_INTERVAL_NS) - CLI_TICK_NS / 2;
	ret = feed_cut(&top->feed, err);
	if (ret || !top->screen)
		return ret;
	ret = top_update_view(top, err);
	top_advise(top);
	top_redraw(top);
	return ret;
}

static int top_tick_after_end(void *context, UNUSED u64 elapsed_ns, UNUSED struct ktally_error *err)
{
	top_redraw(context);
	return 0;
}

/* Once the target has ended, its last samples stay in view. */
static int top_run(struct live_top *top, struct ktally_error *err)
{
	struct cli_target *target = &top->options.sampling.target;
	struct cli_loop loop = {
		.context = top,
		.fds = { capture_fd(top->feed.capture), top->screen ? screen_fd(top->screen) : -1 },
		.service = top_service,
		.service_second = top_read_keys,
		.tick = top_tick,
	};
	int ret;

	top_redraw(top);
	ret = cli_target_run(target, &loop, err);
	children_measure(&top->children);
	if (ret || top->quit || (top->screen && target->interrupted))
		return ret;
	ret = feed_stop(&top->feed, err) ?: top_update_view(top, err);
	if (ret || !top->screen || target->timed_out)
		return ret;
	top_advise(top);
	top_redraw(top);
	loop = (struct cli_loop){ top,
				  { screen_fd(top->screen), -1 },
				  .service = top_read_keys,
				  .tick = top_tick_after_end };
	return cli_target_linger(target, &loop, err);
}

static int top_open(struct live_top *top, struct ktally_error *err)
{
	struct top_options *options = &top->options;
	struct cli_target *target = &options->sampling.target;
	struct ktally_error why;
	int ret;

	if (screen_new(&top->screen, &why)) {
		if (!target->duration_ns && !target->argv)
			target->duration_ns = PLAIN_DURATION_NS;
		log_info(&cli_log,
			 "there is no live view, because %s; the list is printed once, at the end",
			 why.message);
	}
	target->off_terminal = top->screen;
	top->view.frames = options->frames;
	top->feed.recent.span_ns = options->window_ns
					   ?: top->screen ? DEFAULT_WINDOW_NS
							  : UINT64_MAX;
	top->log = (struct ktally_log){ on_message, &top->messages };
	options->sampling.capture.log = &top->log;
	ret = feed_start(&top->feed, &options->sampling, options->no_lines, err);
	if (ret)
		return ret;
	children_start(&top->children, &target->target);
	log_debug(&cli_log, "sampling");
	messages_hold(&top->messages, top->screen);
	return top->screen ? screen_show(top->screen, err) : 0;
}

/* A run that the user has ended leaves the terminal clean. Any other leaves its list there. */
static int top_finish(struct live_top *top, bool had_screen, char **argv, struct ktally_error *err)
{
	struct top_status status = top_status(top);

	if (!had_screen || top->options.sampling.target.timed_out)
		top_print(stdout, &top->view, &status);
	if (fflush(stdout) && errno != EPIPE)
		return error_errno(err, "cannot write the list");
	if (!had_screen)
		summary_print_losses(stderr, &top->feed.stats);
	if (children_are_busy(&top->children))
		children_print_hint(stderr, &top->children, (const char *const *)argv);
	return 0;
}

static int top_show(struct live_top *top, char **argv)
{
	struct cli_target *target = &top->options.sampling.target;
	struct ktally_error err;
	int ret = top_open(top, &err) ?: top_run(top, &err);
	bool had_screen = top->screen;

	screen_free(top->screen);
	top->screen = NULL;
	messages_hold(&top->messages, false);
	ret = ret ?: top_finish(top, had_screen, argv, &err);
	/* A command ends with the view, since nobody would see its output. */
	target->timed_out |= had_screen;
	if (ret)
		return cli_target_fail(target, &err);
	ret = cli_target_status(target);
	return had_screen ? EXIT_SUCCESS : ret;
}

int top_main(int argc, char **argv)
{
	struct live_top top = { .messages.lock = PTHREAD_MUTEX_INITIALIZER };
	int status = top_options_parse(&top.options, argc, argv);

	if (!status && !top.options.help)
		status = top_show(&top, argv);
	children_free(&top.children);
	view_free(&top.view);
	feed_free(&top.feed);
	sampling_options_free(&top.options.sampling);
	return status;
}
