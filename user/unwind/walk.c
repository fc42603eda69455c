#include "unwind/walk.h"

/* bpf/generated.h makes the same choice. */
static struct unwind_rule choose_generated_rule(const struct unwind_input *input,
						const struct generated_rules *rules,
						const struct unwind_state *state,
						struct unwind_memory *memory)
{
	for (u32 i = 0; i < MAX_GENERATED_RULES && rules->items[i].kind != RULE_STOP; i++) {
		struct unwind_state trial = *state;

		if (input->cpu->step(&trial, &rules->items[i], memory) == STACK_CONTINUES &&
		    trial.regs[input->cpu->stack_pointer] % CALL_ALIGNMENT == 0 &&
		    input->is_runtime_code(input->context, trial.pc))
			return rules->items[i];
	}
	return input->cpu->frame_pointer_rule;
}

/* A runtime may have noted its last frame before it pushed a call's arguments. */
#define BRIDGE_SLACK 512

/* The bridge that starts at the frame with this stack pointer, or NULL. */
static const struct unwind_bridge *bridge_at(const struct unwind_input *input, u64 sp,
					     bool has_table)
{
	for (u32 i = 0; i < input->bridge_count; i++) {
		const struct unwind_bridge *bridge = &input->bridges[i];

		if (sp < bridge->sp)
			return sp + (has_table ? 0 : BRIDGE_SLACK) >= bridge->low ? bridge : NULL;
	}
	return NULL;
}

static enum stack_end bridge_cross(const struct unwind_bridge *bridge, const struct unwind_cpu *cpu,
				   struct unwind_state *state)
{
	unwind_state_set_caller(state, bridge->return_address, cpu->stack_pointer, bridge->sp,
				cpu->frame_pointer_rule.cfa_register, bridge->fp);
	return bridge->return_address ? STACK_CONTINUES : STACK_BAD_FRAME;
}

enum stack_end unwind_walk(const struct unwind_input *input, u64 *frames, u32 *depth)
{
	struct unwind_memory memory = input->memory;
	struct unwind_state state = input->state;
	struct unwind_region region = { 0 };

	if (!input->frames_walked)
		frames[0] = state.pc;
	*depth = MAX_OF(input->frames_walked, 1);
	for (u32 i = input->frames_walked; i < MAX_USER_FRAMES; i++) {
		struct unwind_rule rule = input->cpu->frame_pointer_rule;
		u64 sp = state.regs[input->cpu->stack_pointer];
		const struct unwind_bridge *bridge = bridge_at(input, sp, true);
		enum stack_end end;

		if (!bridge && (state.pc < region.start || state.pc >= region.end) &&
		    !input->find_region(input->context, state.pc, &region))
			return STACK_BAD_FRAME;
		if (!bridge && !region.table)
			bridge = bridge_at(input, sp, false);
		if (!bridge && region.table)
			rule = unwind_table_rule(region.table,
						 state.pc - region.start + region.offset);
		else if (!bridge && region.generated)
			rule = choose_generated_rule(input, region.generated, &state, &memory);
		frames[i] = unwind_frame(&state, &rule, i == 0);
		*depth = i + 1;
		if (input->bottoms)
			input->bottoms[i] = (u32)sp;
		end = bridge ? bridge_cross(bridge, input->cpu, &state)
			     : input->cpu->step(&state, &rule, &memory);
		if (input->bottoms)
			input->bottoms[i + 1] = (u32)state.regs[input->cpu->stack_pointer];
		if (walk_ends_at_top(end, state.regs[input->cpu->stack_pointer], input->stack_top))
			return STACK_WHOLE;
		if (end != STACK_CONTINUES)
			return end;
	}
	return STACK_TOO_DEEP;
}

u32 unwind_depth_to_bridge(const struct unwind_input *input, u32 depth)
{
	for (u32 i = input->frames_walked; input->bridge_count && i < depth; i++)
		if (input->bottoms[i + 1] == (u32)input->bridges[0].sp)
			return i + 1;
	return 0;
}

/* Perf stores only the registers of `mask`, in the order of their numbers. */
static bool perf_register(u64 mask, const u64 *registers, u32 number, __u64 *value)
{
	if (!(mask >> number & 1))
		return false;
	*value = registers[__builtin_popcountll(mask & ((UINT64_C(1) << number) - 1))];
	return true;
}

bool unwind_state_from_perf(struct unwind_state *state, const struct unwind_cpu *cpu, u64 mask,
			    const u64 *registers)
{
	*state = (struct unwind_state){ 0 };
	for (u32 i = 0; i < cpu->register_count; i++)
		if (perf_register(mask, registers, cpu->perf_registers[i], &state->regs[i]))
			state->known |= 1U << i;
	return perf_register(mask, registers, cpu->perf_pc, &state->pc) &&
	       state->known >> cpu->stack_pointer & 1;
}
