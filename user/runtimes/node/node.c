#include "runtimes/node/node.h"

#include <string.h>

#include "runtimes/node/code.h"
#include "runtimes/node/fetch.h"
#include "runtimes/node/layouts.h"

_Static_assert(sizeof(struct node_layout) <= LAYOUT_WORDS * sizeof(u64), "raise LAYOUT_WORDS");

static int node_detect(Elf *elf, int fd, struct runtime_layout *layout)
{
	struct node_layout node;
	int status = node_find_layout(elf, fd, &node, layout->version);

	if (status)
		return status == -ENOTSUP ? 0 : status;
	memcpy(layout->words, &node, sizeof(node));
	layout->readable = true;
	return 0;
}

// NOLINTBEGIN(readability-non-const-parameter): the seam decides the types.
static int node_prepare(UNUSED const struct runtime_process *process,
			UNUSED u64 words[PROCESS_WORDS], UNUSED char version[RUNTIME_VERSION_SIZE],
			void **state)
{
	*state = node_sources_new();
	return *state ? 0 : -ENOMEM;
}
// NOLINTEND(readability-non-const-parameter)

static void node_free(void *state)
{
	node_sources_free(state);
}

const struct runtime_kind node_runtime = {
	.name = "node",
	.otlp_frame_type = "v8js",
	.scope = RUNTIME_IN_KERNEL,
	.detect = node_detect,
	.prepare = node_prepare,
	.fetch_code = node_fetch_code,
	.describe_code = node_describe_code,
	.free = node_free,
};
