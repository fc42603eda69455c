/* Finding the name of the class or module that a method belongs to. */
#pragma once

#include "bpf/runtimes/ruby/process.h"

#define MAX_CLASS_VARIABLES 1024

/* 3.1: indexes of words in a class and in a hash table, and the offset of that table's pointer. */
#define CLASS_EXTENSION 3
#define EXTENSION_VARIABLES 8
#define TABLE_START 4
#define TABLE_BOUND 5
#define TABLE_ENTRIES 6
#define TABLE_WORDS 7
/* 3.2 */
#define CLASS_VARIABLES 4
#define SHAPE_SHIFT 32 /* of its id among an object's flags */

struct ruby_table_entry {
	__u64 hash, id, value;
};

struct ruby_shape_node {
	__u64 edges, id;
	__u32 count, capacity; /* of its variables, the last of which is `id` */
	__u32 type, parent;
};

static __always_inline int ruby_table_step(const struct script_context *context, bool current,
					   __u32 step __attribute__((unused)))
{
	struct ruby_lookup *lookup = &context->script->walker.lookup;
	struct ruby_table_entry *entry = (void *)context->script->walker.bytes;

	if (lookup->at >= lookup->end ||
	    !ruby_read(context, current, entry, sizeof(*entry), lookup->at))
		return 1;
	lookup->at += sizeof(*entry);
	if (ruby_id_serial(entry->id) != lookup->serial)
		return 0;
	lookup->result = entry->value;
	return 1;
}
RUBY_LOOP_BODY(ruby_table_step)

static __always_inline __u64 ruby_variable_by_table(const struct script_context *context,
						    bool current)
{
	struct walker_state *walk = &context->script->walker;
	__u64 *table = (__u64 *)walk->bytes;
	__u64 address =
		ruby_word(context, current, walk->object[CLASS_EXTENSION] + EXTENSION_VARIABLES);

	if (!address || !ruby_read(context, current, table, TABLE_WORDS * 8, address))
		return 0;
	walk->lookup.at =
		table[TABLE_ENTRIES] + table[TABLE_START] * sizeof(struct ruby_table_entry);
	walk->lookup.end =
		table[TABLE_ENTRIES] + table[TABLE_BOUND] * sizeof(struct ruby_table_entry);
	RUBY_LOOP(MAX_CLASS_VARIABLES, ruby_table_step, context, current);
	return walk->lookup.result;
}

/* The root is shape 0. */
static __always_inline int ruby_shape_step(const struct script_context *context, bool current,
					   __u32 step __attribute__((unused)))
{
	struct ruby_lookup *lookup = &context->script->walker.lookup;
	struct ruby_shape_node *shape = (void *)context->script->walker.bytes;

	if (!lookup->at || !ruby_read(context, current, shape, sizeof(*shape),
				      lookup->shapes + lookup->at * sizeof(*shape)))
		return 1;
	lookup->at = shape->parent;
	if (ruby_id_serial(shape->id) != lookup->serial)
		return !shape->count;
	lookup->result = shape->count;
	return 1;
}
RUBY_LOOP_BODY(ruby_shape_step)

static __always_inline __u64 ruby_variable_by_shape(const struct script_context *context,
						    bool current)
{
	struct script_scratch *script = context->script;
	struct walker_state *walk = &script->walker;
	__u64 id = walk->object[0] >> SHAPE_SHIFT;
	__u64 key = hash_add(script->seed, id << 32 | walk->lookup.serial);
	struct ruby_shape *known = &walk->shapes[bounded(key >> 32, RUBY_SHAPE_SLOTS)];

	if (known->key != key) {
		walk->lookup.at = id;
		walk->lookup.shapes =
			ruby_word(context, current,
				  ruby_word(context, current, walk->thread + THREAD_VM) +
					  ruby_layout(script)->vm_shapes);
		RUBY_LOOP(MAX_CLASS_VARIABLES, ruby_shape_step, context, current);
		if (!walk->lookup.result)
			return 0;
		*known = (struct ruby_shape){ key, walk->lookup.result - 1 };
	}
	return ruby_word(context, current, walk->object[CLASS_VARIABLES] + 8 * known->index);
}

/* The name, or the attached object, of the class that has just been read. 0 if it has none. */
static __always_inline __u64 ruby_class_part(const struct script_context *context, bool current,
					     __u64 class, enum ruby_hidden part)
{
	const struct ruby_layout *layout = ruby_layout(context->script);
	struct walker_state *walk = &context->script->walker;

	if (layout->class_style == RUBY_CLASS_FIELDS)
		return ruby_word(context, current,
				 class + (part == RUBY_HIDDEN_NAME ? layout->class_name
								   : layout->class_attached));
	walk->lookup.serial = walk->process.hidden[part];
	walk->lookup.result = 0;
	return layout->class_style == RUBY_CLASS_TABLE ? ruby_variable_by_table(context, current)
						       : ruby_variable_by_shape(context, current);
}

static __always_inline bool ruby_is_class(const struct script_context *context)
{
	return ruby_type(context) == T_CLASS || ruby_type(context) == T_MODULE;
}

static __always_inline bool ruby_is_singleton(const struct script_context *context)
{
	return ruby_type(context) == T_CLASS &&
	       context->script->walker.object[0] & ruby_layout(context->script)->singleton_flag;
}

/*
 * Finds the string that names the method's owner, and whether that is a singleton class. Leaves the
 * string 0 for an anonymous class, and for a single object's. False if the owner cannot be read.
 */
static __always_inline bool ruby_find_owner_name(const struct script_context *context, bool current)
{
	struct walker_state *walk = &context->script->walker;
	struct ruby_method *method = &walk->method;
	__u64 class = ruby_object(context, current, method->owner);

	method->strings[RUBY_OWNER] = 0;
	if (!ruby_is_class(context) ||
	    (ruby_layout(context->script)->class_style != RUBY_CLASS_FIELDS &&
	     !walk->process.hidden[RUBY_HIDDEN_NAME]))
		return false;
	method->singleton = ruby_is_singleton(context);
	if (method->singleton) {
		class = ruby_object(context, current,
				    ruby_class_part(context, current, class, RUBY_HIDDEN_ATTACHED));
		if (!ruby_is_class(context))
			return class;
	}
	class = ruby_class_part(context, current, class, RUBY_HIDDEN_NAME);
	method->strings[RUBY_OWNER] = may_be_pointer(class) ? class : 0;
	return true;
}
