/*
 * Compiles only if ktally's structures are those of Perl's headers. PLACE, HASH_EXTRAS and
 * SLAB_SLOTS are what it has found. With UNTHREADED, the headers describe a build without threads.
 */
#ifdef PLACE /* the linters have no headers of Perl */
#define PERL_CORE
#include <config.h>
#ifdef UNTHREADED
#undef USE_ITHREADS
#undef USE_THREADS
#undef USE_REENTRANT_API
#undef MULTIPLICITY
#endif
#include <EXTERN.h>
#include <perl.h>

#include "bpf/runtimes/perl/types.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)
#define AT(ours, type, field) SAME(ours, offsetof(type, field))
#define PAIR(our_type, ours, type, field) AT(offsetof(struct our_type, ours), type, field)

#ifdef UNTHREADED
PAIR(perl_statement, file, COP, cop_filegv);
#else
PAIR(perl_statement, file, COP, cop_file);
AT(PLACE + offsetof(struct perl_place, statement), PerlInterpreter, Icurcop);
AT(PLACE + offsetof(struct perl_place, values), PerlInterpreter, Icurstack);
AT(PLACE + offsetof(struct perl_place, stack_info), PerlInterpreter, Icurstackinfo);
#endif
#if HASH_EXTRAS
AT(HASH_EXTRAS, struct xpvhv_with_aux, xhv_aux);
#else
SAME(PERL_VERSION < 36, 1);
#endif
#ifdef OpMySLAB
AT(SLAB_SLOTS, OPSLAB, opslab_slots);
#else
SAME(SLAB_SLOTS, 0);
#endif
#ifdef CXt_DEFER
SAME(PERL_CONTEXT_DEFER, CXt_DEFER);
#endif

PAIR(perl_stack_info, values, PERL_SI, si_stack);
PAIR(perl_stack_info, contexts, PERL_SI, si_cxstack);
PAIR(perl_stack_info, previous, PERL_SI, si_prev);
PAIR(perl_stack_info, top, PERL_SI, si_cxix);
PAIR(perl_stack_info, last, PERL_SI, si_cxmax);
PAIR(perl_stack_info, type, PERL_SI, si_type);
SAME(PERL_STACK_SORT, PERLSI_SORT);

SAME(sizeof(struct perl_context), sizeof(PERL_CONTEXT));
PAIR(perl_context, type, PERL_CONTEXT, cx_type);
PAIR(perl_context, caller_statement, PERL_CONTEXT, blk_oldcop);
PAIR(perl_context, return_op, PERL_CONTEXT, blk_sub.retop);
PAIR(perl_context, return_op, PERL_CONTEXT, blk_format.retop);
PAIR(perl_context, return_op, PERL_CONTEXT, blk_eval.retop);
PAIR(perl_context, required_name, PERL_CONTEXT, blk_eval.old_namesv);
PAIR(perl_context, sub, PERL_CONTEXT, blk_sub.cv);
PAIR(perl_context, sub, PERL_CONTEXT, blk_format.cv);
SAME(PERL_CONTEXT_NULL, CXt_NULL);
SAME(PERL_CONTEXT_BLOCK, CXt_BLOCK);
SAME(PERL_CONTEXT_SUB, CXt_SUB);
SAME(PERL_CONTEXT_FORMAT, CXt_FORMAT);
SAME(PERL_CONTEXT_EVAL, CXt_EVAL);
SAME(PERL_CONTEXT_TYPE_MASK, CXTYPEMASK);
SAME(PERL_EVAL_IS_BLOCK, CXp_TRYBLOCK);
SAME(PERL_SUB_IS_PATTERN_BLOCK, CXp_SUB_RE_FAKE);

PAIR(perl_statement, line, COP, cop_line);
PAIR(perl_op_slot, offset, OPSLOT, opslot_offset);
AT(offsetof(struct perl_op_slot, op_bits) + 2, OPSLOT, opslot_op.op_flags);
AT(PERL_SLOT_OP, OPSLOT, opslot_op);
AT(PERL_SLAB_HEAD, OPSLAB, opslab_head);

PAIR(perl_value, body, SV, sv_any);
PAIR(perl_value, flags, SV, sv_flags);
PAIR(perl_value, data, SV, sv_u);
SAME(PERL_HASH_HAS_EXTRAS, SVf_OOK);
PAIR(perl_sub_body, package, XPVCV, xcv_stash);
PAIR(perl_sub_body, root_op, XPVCV, xcv_root_u);
PAIR(perl_sub_body, glob, XPVCV, xcv_gv_u);
PAIR(perl_sub_body, flags, XPVCV, xcv_flags);
SAME(PERL_SUB_IS_NAMED, CVf_NAMED);
SAME(PERL_SUB_IS_LEXICAL, CVf_LEXICAL);
PAIR(perl_glob_body, name, XPVGV, xiv_u.xivu_namehek);
PAIR(perl_glob_body, package, XPVGV, xnv_u.xgv_stash);
PAIR(perl_hash_extras, name, struct xpvhv_aux, xhv_name_u);
PAIR(perl_hash_extras, name_count, struct xpvhv_aux, xhv_name_count);
AT(PERL_HASH_LAST_BUCKET, XPVHV, xhv_max);
AT(PERL_KEY_LENGTH, HEK, hek_len);
AT(PERL_KEY_TEXT, HEK, hek_key);
#endif
