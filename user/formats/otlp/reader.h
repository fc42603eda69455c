/* What the reader of the dictionary and the reader of the samples share. */
#pragma once

#include <otlp.pb-c.h>

#include "base/vec.h"
#include "profile/profile.h"

struct otlp_attribute {
	struct profile_label label; /* its key is 0 if the value is of a kind that no label holds */
	u32 name;		    /* a string: the attribute's own key */
	ProtobufCBinaryData packed; /* until the comments in it have been read */
};

struct otlp_link {
	u32 trace, span; /* strings */
};

typedef VEC(u32) otlp_ids;

struct otlp_reader {
	struct profile *profile;
	struct ktally_error *err;
	int status; /* the first failure */
	/* These map the indexes of the file to ids in the profile. */
	otlp_ids strings, mappings, functions, frames, stacks;
	VEC(struct otlp_attribute) attributes;
	VEC(struct otlp_link) links;
	VEC(u64) stack_calls; /* by index, inlined calls included */
};

/* Notes a failure, unless there is one already. */
#define otlp_fail(reader, ...)                                                                     \
	((reader)->status = (reader)->status ?: error_set((reader)->err, __VA_ARGS__))
#define otlp_push(reader, vec, ...)                                                                \
	(vec_push(vec, __VA_ARGS__) ? (void)otlp_fail(reader, -ENOMEM, "out of memory") : (void)0)

/* Whether a table with `count` entries has this index. If not, that is a failure. */
bool otlp_check_index(struct otlp_reader *reader, const char *table, u32 index, size_t count);
/* The entry of one of the reader's tables, or all zeroes if there is none. */
#define otlp_entry(reader, table, index)                                                           \
	(otlp_check_index(reader, #table, index, (reader)->table.count)                            \
		 ? (reader)->table.items[index]                                                    \
		 : (__typeof__(*(reader)->table.items)){ 0 })

/* NULL after a failure, of this call or an earlier one. */
void *otlp_unpack(struct otlp_reader *reader, const ProtobufCMessageDescriptor *descriptor,
		  ProtobufCBinaryData bytes);
/* Accepts NULL. */
static inline void otlp_release(void *message)
{
	protobuf_c_message_free_unpacked(message, NULL);
}

/* Makes a label of an attribute, whose key is the string `name`. */
struct profile_label otlp_label(struct otlp_reader *reader, u32 name, const Otlp__Value *value);

/* Fills in the tables. Attributes keep pointers into `dictionary`. */
void otlp_read_dictionary(struct otlp_reader *reader, const Otlp__Dictionary *dictionary);
void otlp_free_tables(struct otlp_reader *reader);
