/*
 * The fields of the Go runtime's structures that a walk needs. A g is a goroutine or one of a
 * thread's own stacks, and an m is a thread. These offsets have not changed since Go 1.5.
 */
#pragma once

#define GO_G_STACK_BOTTOM 0
#define GO_G_STACK_TOP 8
#define GO_G_M 48
#define GO_G_SAVED_SP 56 /* where it left off, while the thread is on another stack */
#define GO_G_SAVED_PC 64
#define GO_G_SIZE 112 /* up to the last of its saved registers */

#define GO_M_G0 0 /* the g of the system stack */
/* The field for the goroutine that a thread runs does move between releases, within this range. */
#define GO_M_CURG_FIRST 176
#define GO_M_SIZE 224

#define GO_SMALLEST_STACK 2048
