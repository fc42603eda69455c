#include "formats/perfetto/java_heap.h"

#include <stdio.h>

#include "formats/perfetto/class_tree.h"
#include "formats/perfetto/dump_list.h"

/* Perfetto's name for it, which other tools may look for. */
#define INCOMPLETE_NAME "ERROR: INCOMPLETE GRAPH (try increasing buffer size)"

struct java_dump {
	struct subject subject;
	struct stamp stamp;
	size_t arrival;
	bool incomplete;
	struct class_tree tree;
};

struct open_graph {
	struct heap_graph graph;
	struct java_dump dump;
	u64 next_index;
};

static const char *const root_names[ROOT_TYPE_COUNT] = {
	"UNKNOWN",	"JNI_GLOBAL",	"JNI_LOCAL",	     "JAVA_FRAME",    "NATIVE_STACK",
	"STICKY_CLASS", "THREAD_BLOCK", "MONITOR_USED",	     "THREAD_OBJECT", "INTERNED_STRING",
	"FINALIZING",	"DEBUGGER",	"REFERENCE_CLEANUP", "VM_INTERNAL",   "JNI_MONITOR",
};

void open_graph_free(struct open_graph *open)
{
	if (open)
		heap_graph_free(&open->graph);
	free(open);
}

void java_heaps_free(struct java_heaps *heaps)
{
	vec_for_each(dump, &heaps->dumps)
		class_tree_free(&dump->tree);
	vec_free(&heaps->dumps);
}

static void end_graph(struct java_heaps *heaps, struct open_graph **open)
{
	struct heap_graph *graph = &(*open)->graph;

	(*open)->dump.arrival = heaps->dumps.count;
	if (graph->objects.count &&
	    reading_ok(heaps->reading, vec_push(&heaps->dumps, (*open)->dump))) {
		heap_graph_finish(graph);
		class_tree_build(&heaps->dumps.items[heaps->dumps.count - 1].tree, graph);
	}
	open_graph_free(*open);
	*open = NULL;
}

void java_heaps_abandon(struct java_heaps *heaps, struct open_graph **open)
{
	if (!*open)
		return;
	reading_note(heaps->reading, FLAW_UNFINISHED_GRAPH, 1);
	(*open)->dump.incomplete = true;
	end_graph(heaps, open);
}

/* The end of a graph can be lost, and the next graph then follows in the same sequence. */
static bool begins_another(const struct open_graph *open, const Pfread__Graph *packet, u32 pid,
			   struct stamp stamp)
{
	return packet->n_objects && open->graph.objects.count &&
	       (pid != open->dump.subject.pid ||
		(!packet->index && stamp.ns != open->dump.stamp.ns));
}

void java_heaps_add(struct java_heaps *heaps, struct open_graph **open, const Pfread__Graph *packet,
		    struct stamp stamp)
{
	struct reading *reading = heaps->reading;
	u32 pid = packet->has_pid || !*open ? packet->pid : (*open)->dump.subject.pid;
	struct open_graph *current;

	if (!reading_wants_process(reading, pid))
		return;
	if (*open && begins_another(*open, packet, pid, stamp))
		java_heaps_abandon(heaps, open);
	if (!*open)
		*open = reading_calloc(reading, 1, sizeof(**open));
	current = *open;
	if (!current)
		return;
	current->graph.reading = reading;
	if (!current->graph.objects.count) {
		current->dump.subject.pid = pid;
		current->dump.stamp = stamp;
	}
	if (packet->index != current->next_index) {
		reading_note(reading, FLAW_GAP, 1);
		current->dump.incomplete = true;
	}
	current->next_index = packet->index + 1;
	heap_graph_add(&current->graph, packet);
	if (!packet->continued)
		end_graph(heaps, open);
}

static u32 add_label(struct results *results, const struct class_label *label)
{
	const struct reading *reading = results->reading;
	const char *name = label->name ? reading_text(reading, label->name) : "[unknown]";
	char original[RENAME_SIZE], text[RENAME_SIZE + 64], root[32] = "";

	if (label->kind == CLASS_DEEPER)
		return results_named_frame(results, "[deeper]");
	name = renames_class(results->renames, results->pid, reading_text(reading, label->location),
			     name, original)
		       ?: name;
	if (label->root != NOT_A_ROOT)
		snprintf(root, sizeof(root), " [ROOT_%s]", root_names[label->root]);
	snprintf(text, sizeof(text), "%s%.*s%s",
		 label->kind == CLASS_NATIVE_MEMORY ? "[native] " : "", RENAME_SIZE, name, root);
	return results_named_frame(results, text);
}

static void deliver_tree(struct results *results, const struct class_tree *tree)
{
	struct reading *reading = results->reading;
	u32 *frames = reading_calloc(reading, intern_count(&tree->labels) + 1, sizeof(*frames));
	VEC(u32) path = { 0 };

	vec_for_each(node, &tree->nodes) {
		const struct class_node *step = node;

		if (!frames || !reading_ok(reading, vec_reserve(&path, node->depth)))
			break;
		if (!frames[node->label])
			frames[node->label] =
				add_label(results, intern_data(&tree->labels, node->label - 1));
		for (u32 i = 0; i < node->depth; i++) {
			path.items[i] = frames[step->label];
			if (step->parent != GRAPH_NONE)
				step = &tree->nodes.items[step->parent];
		}
		results_add_frames(results, path.items, node->depth, node->values);
	}
	vec_free(&path);
	free(frames);
}

/* Graphs of the same process and time compare equal, because they are parts of one dump. */
static int compare_subjects(const struct java_dump *a, const struct java_dump *b)
{
	return COMPARE(a->subject.pid, b->subject.pid)
		       ?: COMPARE(a->subject.first_time, b->subject.first_time);
}

static int compare_dumps(const void *left, const void *right)
{
	const struct java_dump *a = left, *b = right;

	return compare_subjects(a, b) ?: COMPARE(a->arrival, b->arrival);
}

static bool begins_dump(const struct java_heaps *heaps, const struct java_dump *dump)
{
	return dump == heaps->dumps.items || compare_subjects(dump - 1, dump);
}

static void order_by_trace_time(struct java_heaps *heaps, const struct clocks *clocks)
{
	size_t kept = 0;

	vec_for_each(dump, &heaps->dumps) {
		if (clocks_convert(clocks, dump->stamp, &dump->subject.first_time)) {
			dump->subject.last_time = dump->subject.first_time;
			heaps->dumps.items[kept++] = *dump;
		} else {
			reading_note(heaps->reading, FLAW_NO_CLOCK, 1);
			class_tree_free(&dump->tree);
		}
	}
	heaps->dumps.count = kept;
	vec_sort(&heaps->dumps, compare_dumps);
}

void java_heaps_deliver(struct java_heaps *heaps, const struct clocks *clocks,
			struct results *results)
{
	static const char *const types[] = { "Total allocation count", "Total allocation size",
					     NULL };
	struct reading *reading = heaps->reading;
	VEC(struct subject) subjects = { 0 };

	order_by_trace_time(heaps, clocks);
	vec_for_each(dump, &heaps->dumps) {
		if (begins_dump(heaps, dump))
			reading_ok(reading, vec_push(&subjects, dump->subject));
	}
	dump_list_check(reading, subjects.items, subjects.count);
	vec_free(&subjects);
	vec_for_each(dump, &heaps->dumps) {
		if (!reading_wants_time(reading, dump->subject.first_time))
			continue;
		if (begins_dump(heaps, dump))
			results_begin(results, &dump->subject, types);
		if (dump->incomplete && !dump->tree.nodes.count) {
			u32 frame = results_named_frame(results, INCOMPLETE_NAME);

			results_add_frames(results, &frame, 1, (const s64[]){ 1, 1 });
		}
		deliver_tree(results, &dump->tree);
		class_tree_free(&dump->tree);
	}
}
