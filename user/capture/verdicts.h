/* Answers the BPF programs' questions about which tasks to sample. See bpf/screen.h. */
#pragma once

#include "capture/cgroups.h"
#include "capture/engine.h"

struct verdicts;

/* All three must outlive the result. */
struct verdicts *verdicts_new(const struct judge *judge, struct engine *engine,
			      const struct cgroup_names *names);
void verdicts_free(struct verdicts *verdicts);

int verdicts_answer(struct verdicts *verdicts, const struct screen_question *question,
		    struct ktally_error *err);

/* Asks the judge again: about everything, or only about the provisional verdicts that are due. */
int verdicts_review(struct verdicts *verdicts, bool everything, struct ktally_error *err);
