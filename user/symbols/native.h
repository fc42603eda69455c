/* A binary that is an ELF file: where it came from, and what has been read from it. */
#pragma once

#include <limits.h>

#include "base/vec.h"
#include "symbols/file.h"
#include "symbols/store.h"

#define MAX_USERS 8

/* A process that mapped the file, and so a way to open it again. */
struct file_user {
	u64 root, start, end;
	u32 pid;
};

enum native_source {
	SOURCE_OPENED,	 /* a live process's file */
	SOURCE_MISSED,	 /* a live process's file that could not be had */
	SOURCE_RECORDED, /* a file that a recording names */
	SOURCE_VDSO,
};

struct native {
	struct binary binary;
	enum native_source source;
	struct binary_key key; /* what it was asked for by */

	int fd, debug_fd;   /* negative while closed */
	int problem;	    /* why the file cannot be had, once that is certain */
	int missed_for;	    /* why it could not be had from the process */
	bool no_debug_file; /* it has been sought in vain */
	u64 device, inode, size;
	s64 modified_ns;
	u64 debug_version;

	VEC(struct file_user) users; /* one for each root; the first gave the descriptor */
	struct elf_names *names;
};

struct native *native_new(struct binary_store *store, enum native_source source,
			  const struct binary_key *key, const char *path);
/* Takes over an open file. */
void native_adopt(struct native *native, int fd, const struct stat *status);
/* These lend a descriptor, or give a negative code. */
int native_file(struct native *native);
int native_debug_file(struct native *native);
/* Whether the open file still has the contents that it was opened with. */
bool native_is_intact(struct native *native);
bool native_debug_file_is_intact(const struct native *native);

/* live.c: opens the file of a SOURCE_OPENED binary again. */
int live_reopen(struct native *native, struct stat *status);
/* Trades the descriptor for one from a container that is still running, if its own is not. */
void live_leave_stale_mount(struct native *native);
/* Lends the root folder in which the binary's path holds. */
int live_root(struct native *native);
/* Whether the kernel would report this file by this device and inode, were it mapped. */
bool live_file_has_inode(int fd, const struct stat *status, u64 device, u64 inode);
/* This machine's vDSO, as a new file. */
int live_open_vdso(void);
/* Copies a mapping's path without the kernel's remark that the file was deleted. */
const char *path_without_remark(const char *path, char buffer[PATH_MAX]);

/* recorded.c: seeks the file of a binary that is known by its build-id, or by its inode. */
int recorded_open(struct native *native, struct stat *status);
