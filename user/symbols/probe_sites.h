/* The places in an ELF file where a function begins, or a static probe (USDT) is. */
#pragma once

#include "base/vec.h"
#include "binaries/elf_file.h"

/* A name may have several: overloads, static functions, or copies of a probe that was inlined. */
#define MAX_PROBE_SITES 64

/* Offsets in the file. */
struct probe_site {
	u64 offset;
	u64 semaphore; /* a counter that tells the program that somebody listens; or 0 */
};

typedef VEC(struct probe_site) probe_sites;

/*
 * These append at least one site. A name that is not there gives -ENOENT, and a message with the
 * nearest names. A C++ or Rust function goes by its mangled name, or by the readable one without
 * its parameters. A static probe goes by PROVIDER:NAME.
 */
int probe_sites_of_function(Elf *elf, int fd, const char *name, probe_sites *sites,
			    struct ktally_error *err);
int probe_sites_of_usdt(Elf *elf, const char *name, probe_sites *sites, struct ktally_error *err);
