/* The working memory of bpf/named_code.h. A walker that uses that has one, called `naming`. */
#pragma once

#include "bpf/named_code_types.h"

#define TEXT_MEMO_BITS 6

/* A text in the target's memory. It is all zeroes if there is none, or if it cannot be read. */
struct named_text {
	__u64 address, hash;
	__u32 size;
};

/* The text that an object, such as a class, has led to in one sample. */
struct text_memo {
	__u64 object, time;
	struct named_text text;
};

struct naming {
	__u32 kind, start_line;
	struct named_text parts[NAMED_PART_COUNT];
	struct text_memo memos[1 << TEXT_MEMO_BITS];
};
