/* The native frames of YJIT's code on x86-64. */
#pragma once

#include "bpf/rows.h"

void yjit_list_rules(struct generated_rules *rules);
