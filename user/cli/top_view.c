#include "cli/top_view.h"

#include <string.h>
#include <time.h>
#include <unistr.h>

#include "analysis/label.h"
#include "analysis/merge.h"
#include "cli/record_summary.h"
#include "cli/screen.h"

#define CONTROL(letter) ((letter)&0x1f)

#define SYSTEM_BINARIES "^([kernel]|[vdso]|lib(c|pthread)(\\.so|-2\\.).*|ld-(linux|musl).*)$"

const char *view_grouping_name(enum view_grouping grouping)
{
	static const char *const names[] = { "function", "process", "thread", "binary" };

	return names[grouping];
}

static void view_forget_lines(struct view *view)
{
	view->lines.count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(view->tables); i++) {
		table_free(&view->tables[i]);
		view->tables[i] = (struct table){ 0 };
	}
	selection_free(view->selection);
	view->selection = NULL;
}

/* The name must be checked first, because the table would take an unknown one for a pattern. */
static int tabulate_neighbours(struct view *view, const char *function, struct ktally_error *err)
{
	const struct calls *calls = view->selection->calls;
	struct ktally_error why;
	int ret = 0;

	for (u32 name = 0; name < calls_name_count(calls); name++) {
		if (strcmp(calls_name(calls, name), function) != 0)
			continue;
		ret = table_of_neighbours(view->selection, function, &view->tables[0],
					  &view->tables[1], &view->tables[2], &why);
		break;
	}
	return ret == -ENOMEM ? error_no_memory(err) : 0;
}

static int view_tabulate(struct view *view, struct ktally_error *err)
{
	const struct page *page = view_page(view);
	const char *label = page->label;
	size_t count;
	const struct profile_type *types = profile_types(view->profile, &count);
	struct selection_options options = {
		.type = profile_string(view->profile, types[view->type].name),
		.hide = view->hides_system ? SYSTEM_BINARIES : NULL,
		.labels = &label,
		.label_count = *label != '\0',
		.frames = view->frames,
		.separate_namesakes = true,
	};
	struct ktally_error why;
	int ret = selection_new(view->profile, &options, &view->selection, &why);

	/* The other failures say that there is no such sample or label, so the list is empty. */
	if (!ret && page->function)
		ret = tabulate_neighbours(view, page->function, &why);
	else if (!ret && page->grouping == BY_FUNCTION)
		ret = table_of_functions(view->selection, view->tables, &why);
	else if (!ret)
		ret = table_of_groups(view->selection, view_grouping_name(page->grouping),
				      view->tables, &why);
	return ret == -ENOMEM ? error_no_memory(err) : 0;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct row *)left)->name, ((const struct row *)right)->name);
}

static int view_list_section(struct view *view, size_t section)
{
	static const char *const headings[] = { NULL, "is called by", "calls" };
	const struct page *page = view_page(view);
	struct table *table = &view->tables[section];
	const char *heading = headings[section];
	bool is_subject = page->function && !section;

	if (view->order == ORDER_NAME)
		vec_sort(&table->rows, compare_names);
	else if (view->order == ORDER_TOTAL)
		table_sort_by_total(table);
	if (vec_reserve(&view->lines, table->rows.count + 1))
		return -ENOMEM;
	vec_for_each(row, &table->rows) {
		if (!is_subject && !strcasestr(row->name, page->filter) &&
		    !strcasestr(row->binary, page->filter))
			continue;
		if (heading)
			view->lines.items[view->lines.count++] =
				(struct view_line){ .heading = heading };
		heading = NULL;
		view->lines.items[view->lines.count++] = (struct view_line){ row, NULL, section };
	}
	return 0;
}

/* Puts the cursor on a row, going on in that direction from a heading. */
static void view_place_cursor(struct view *view, ssize_t wanted, bool upwards)
{
	struct page *page = view_page(view);

	page->cursor = (size_t)MAX_OF(MIN_OF(wanted, (ssize_t)view->lines.count - 1), 0);
	if (view->lines.count && !view->lines.items[page->cursor].row)
		page->cursor += upwards && page->cursor ? -1 : 1;
}

static void view_find_chosen(struct view *view)
{
	const struct page *page = view_page(view);
	size_t wanted = page->chosen ? page->cursor : page->function != NULL;

	for (size_t i = 0; page->chosen && i < view->lines.count; i++) {
		const struct view_line *line = &view->lines.items[i];

		if (line->row && line->section == page->chosen_section &&
		    strcmp(line->row->name, page->chosen) == 0)
			wanted = i;
	}
	view_place_cursor(view, (ssize_t)wanted, false);
}

static int view_rebuild(struct view *view, struct ktally_error *err)
{
	int ret;

	view_forget_lines(view);
	ret = view->profile ? view_tabulate(view, err) : 0;
	for (size_t section = 0; !ret && section < ARRAY_SIZE(view->tables); section++)
		ret = view_list_section(view, section) ? error_no_memory(err) : 0;
	view_find_chosen(view);
	return ret;
}

static void view_choose_type(struct view *view, size_t type)
{
	size_t count;
	const struct profile_type *types = profile_types(view->profile, &count);

	/* The first type counts the samples of all events together, which says little. */
	view->type = type < count ? type : 1;
	view->hides_system =
		summary_lists_callers(profile_string(view->profile, types[view->type].name));
}

static bool is_in_scope(void *context, const struct profile *profile, u32 sample)
{
	const char *label = context;
	struct label_buffer buffer;
	const char *value =
		profile_label_text(profile, sample, *label == 'p' ? "pid" : "tid", &buffer);

	return value && strcmp(value, strchr(label, '=') + 1) == 0;
}

int view_copy_profile(struct view *view, struct profile **copy, struct ktally_error *err)
{
	char *label = view_page(view)->label;
	struct merge_options options = { .keep_sample = *label ? is_in_scope : NULL,
					 .context = label };
	int ret = profile_copy(view->profile, &options, copy, err);
	size_t count;

	if (!ret)
		profile_edit_header(*copy)->default_type =
			profile_types(*copy, &count)[view->type].name;
	return ret;
}

int view_set_profile(struct view *view, struct profile *profile, struct ktally_error *err)
{
	view_forget_lines(view);
	profile_free(view->profile);
	view->profile = profile;
	if (profile && !view->type)
		view_choose_type(view, profile_default_type(profile));
	return view_rebuild(view, err);
}

static void page_unchoose(struct page *page)
{
	free(page->chosen);
	page->chosen = NULL;
}

static void page_free(struct page *page)
{
	free(page->function);
	free(page->scope);
	free(page->chosen);
	*page = (struct page){ 0 };
}

static int view_move(struct view *view, ssize_t by, struct ktally_error *err)
{
	struct page *page = view_page(view);
	const struct view_line *line;

	if (!view->lines.count)
		return 0;
	view_place_cursor(view, (ssize_t)page->cursor + by, by < 0);
	line = &view->lines.items[page->cursor];
	page_unchoose(page);
	page->chosen = strdup(line->row->name);
	page->chosen_section = line->section;
	return page->chosen ? 0 : error_no_memory(err);
}

/* The row of a process or a thread is "NAME (NUMBER)", or the number alone. */
static bool page_narrow(struct page *page, enum view_grouping grouping, const char *name)
{
	const char *bracket = strrchr(name, '(');
	char *end;
	unsigned long id = strtoul(bracket ? bracket + 1 : name, &end, 10);

	snprintf(page->label, sizeof(page->label), "%s=%lu", grouping == BY_PROCESS ? "pid" : "tid",
		 id);
	return *end == (bracket ? ')' : '\0');
}

/* A function opens its callers. Anything else opens its functions. */
static int view_open(struct view *view, struct ktally_error *err)
{
	const struct page *from = view_page(view);
	const char *scope = from->scope, *name;
	struct page next = { 0 };

	if (!view->lines.count || (from->function && !view->lines.items[from->cursor].section))
		return 0;
	if (view->depth + 1 == VIEW_MAX_DEPTH) {
		snprintf(view->message, sizeof(view->message),
			 "%d lists are open: close some with Esc", VIEW_MAX_DEPTH);
		return 0;
	}
	name = view->lines.items[from->cursor].row->name;
	memcpy(next.label, from->label, sizeof(next.label));
	if (from->grouping == BY_BINARY)
		snprintf(next.filter, sizeof(next.filter), "%s", name);
	else if (from->grouping != BY_FUNCTION && page_narrow(&next, from->grouping, name))
		scope = name;
	else if (from->grouping != BY_FUNCTION)
		return 0;
	if (view_move(view, 0, err) ||
	    (from->grouping == BY_FUNCTION && !(next.function = strdup(name))) ||
	    (scope && !(next.scope = strdup(scope)))) {
		page_free(&next);
		return error_no_memory(err);
	}
	view->pages[++view->depth] = next;
	return view_rebuild(view, err);
}

static void view_go_back(struct view *view)
{
	if (view->depth)
		page_free(&view->pages[view->depth--]);
	else
		*view_page(view)->filter = '\0';
}

static void view_regroup(struct view *view)
{
	struct page *page;

	while (view_page(view)->function)
		view_go_back(view);
	page = view_page(view);
	page->grouping = (page->grouping + 1) % GROUPING_COUNT;
	*page->filter = '\0';
	page_unchoose(page);
}

static void view_ask_for_path(struct view *view)
{
	time_t now = time(NULL);
	struct tm local;

	if (!view->profile)
		return;
	strftime(view->path, sizeof(view->path), "ktally-%Y%m%d-%H%M%S.pb.gz",
		 localtime_r(&now, &local));
	view->prompt = PROMPT_SAVE;
}

static void edit_text(char *text, size_t size, int key)
{
	size_t length = strlen(text);
	ucs4_t last;
	int added;

	if (key == CONTROL('U')) {
		length = 0;
	} else if (key == SCREEN_BACKSPACE && length) {
		const u8 *start = u8_prev(&last, (u8 *)text + length, (u8 *)text);

		length = start ? (size_t)(start - (u8 *)text) : length - 1;
	} else if (key >= ' ') {
		added = u8_uctomb((u8 *)text + length, (ucs4_t)key, (int)(size - length - 1));
		length += (size_t)MAX_OF(added, 0);
	}
	text[length] = '\0';
}

static int view_answer(struct view *view, int key, struct ktally_error *err)
{
	struct page *page = view_page(view);

	if (view->prompt == PROMPT_SAVE) {
		if (key == '\n' && *view->path)
			return VIEW_SAVE;
		if (key == SCREEN_ESCAPE)
			view->prompt = PROMPT_NONE;
		edit_text(view->path, sizeof(view->path), key);
		return 0;
	}
	if (key == '\n' || key == SCREEN_ESCAPE)
		view->prompt = PROMPT_NONE;
	edit_text(page->filter, sizeof(page->filter), key == SCREEN_ESCAPE ? CONTROL('U') : key);
	page_unchoose(page);
	return view_rebuild(view, err);
}

/* How many lines the key moves the cursor by. */
static ssize_t view_distance(const struct view *view, int key)
{
	switch (key) {
	case SCREEN_UP:
	case 'k':
		return -1;
	case SCREEN_DOWN:
	case 'j':
		return 1;
	case SCREEN_PAGE_UP:
		return -(ssize_t)view->page_rows;
	case SCREEN_PAGE_DOWN:
		return (ssize_t)view->page_rows;
	case SCREEN_END:
		return (ssize_t)view->lines.count;
	default:
		return 0;
	}
}

static int view_obey(struct view *view, int key, struct ktally_error *err)
{
	switch (key) {
	case '\n':
	case SCREEN_RIGHT:
		return view_open(view, err);
	case SCREEN_ESCAPE:
	case SCREEN_LEFT:
	case SCREEN_BACKSPACE:
		view_go_back(view);
		break;
	case 's':
		view->order = (view->order + 1) % ORDER_COUNT;
		page_unchoose(view_page(view));
		break;
	case SCREEN_HOME:
		page_unchoose(view_page(view));
		break;
	case 'b':
		view_regroup(view);
		break;
	case 'e':
		if (view->profile)
			view_choose_type(view, view->type + 1);
		break;
	case 'K':
		view->hides_system = !view->hides_system;
		break;
	case '/':
		view->prompt = PROMPT_FILTER;
		return 0;
	case 'w':
		view_ask_for_path(view);
		return 0;
	case 'p':
	case ' ':
		view->paused = !view->paused;
		return view->paused ? VIEW_NOTHING : VIEW_RESUME;
	case 'z':
		return VIEW_CLEAR;
	case '?':
	case 'h':
		view->shows_help = true;
		return 0;
	default:
		return view_distance(view, key) ? view_move(view, view_distance(view, key), err)
						: 0;
	}
	return view_rebuild(view, err);
}

int view_press(struct view *view, int key, struct ktally_error *err)
{
	if (key == SCREEN_REDRAW)
		return VIEW_NOTHING;
	*view->message = '\0';
	if (view->prompt)
		return view_answer(view, key, err);
	if (key == 'q' || key == 'Q')
		return VIEW_QUIT;
	if (!view->shows_help)
		return view_obey(view, key, err);
	view->shows_help = false;
	return VIEW_NOTHING;
}

void view_free(struct view *view)
{
	view_forget_lines(view);
	vec_free(&view->lines);
	profile_free(view->profile);
	for (size_t i = 0; i <= view->depth; i++)
		page_free(&view->pages[i]);
}
