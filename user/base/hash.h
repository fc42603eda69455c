/* A simple hash for short keys (FNV-1a). It does not resist someone who wants collisions. */
#pragma once

#include "base/util.h"

/* Mixes `size` bytes into `hash`, and returns the result. */
static inline u64 hash_bytes(u64 hash, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const u8 *)data)[i]) * 0x100000001b3;
	return hash;
}
