#include "runtimes/ruby/x86_64/yjit.h"

#include "base/util.h"
#include "bpf/arch/x86_64/registers.h"

/* YJIT's entry pushes r13, r12 and rbx, and that frame serves all the methods that it goes on to.
 */
#define SAVED_WORDS 3
/* Before those, --yjit-perf pushes rbp twice. */
#define PERF_WORDS 2
/* From 3.3, a stub that calls the compiler first pushes the registers that hold Ruby's stack. */
#define STUB_WORDS 6

/* `saved` says how many of the three have been pushed, and `above` and `below` what else has. */
static struct unwind_rule yjit_rule(s16 above, s16 saved, s16 below)
{
	s16 r13 = saved >= 1 ? (s16)(above + 2) : RARE_UNCHANGED;
	s16 r12 = saved >= 2 ? (s16)(above + 3) : RARE_UNCHANGED;

	return (struct unwind_rule){
		.kind = RULE_OFFSET,
		.cfa_register = DWARF_SP,
		.cfa_offset = 8 * (1 + above + saved + below),
		.fp_offset = above ? -16 : SAVED_UNCHANGED,
		.base_offset = saved == SAVED_WORDS ? (s16)(-8 * (above + 4)) : SAVED_UNCHANGED,
		.rare_slots = (u16)((RARE_ALL_UNCHANGED & ~0xff) | r13 << 4 | r12),
	};
}

/*
 * A rule for too large a frame looks into the caller's, where old return addresses lie about. So
 * the smaller frames come first, except for those that last only one instruction.
 */
void yjit_list_rules(struct generated_rules *rules)
{
	*rules = (struct generated_rules){ {
		yjit_rule(0, SAVED_WORDS, 0),
		yjit_rule(PERF_WORDS, SAVED_WORDS, 0),
		yjit_rule(0, SAVED_WORDS, STUB_WORDS),
		yjit_rule(PERF_WORDS, SAVED_WORDS, STUB_WORDS),
		yjit_rule(0, 0, 0),
		yjit_rule(0, 1, 0),
		yjit_rule(0, 2, 0),
	} };
}
