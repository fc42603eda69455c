#include "server/served.h"

#include "binaries/debug_file.h"
#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "runtimes/kinds.h"

static struct file_stamp stamp_now(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	return file_stamp_from(&status);
}

int served_debug_file(struct served *served)
{
	if (served->debug_fd < 0 && !served->lacks_debug_file) {
		int fd = debug_file_open(served->finder, served->fd, &served->identity.build_id);

		served->debug_fd = fd;
		served->lacks_debug_file = fd < 0 && !file_problem_is_passing(fd);
		if (fd >= 0)
			served->debug_stamp = stamp_now(fd);
	}
	return served->debug_fd;
}

/* No process has a debug file mapped, so one that was touched is simply sought again. */
static bool debug_file_is_intact(const struct served *served)
{
	struct file_stamp now = stamp_now(served->debug_fd);

	return now.size == served->debug_stamp.size &&
	       now.modified_ns == served->debug_stamp.modified_ns &&
	       (now.changed_ns == served->debug_stamp.changed_ns || !now.links);
}

bool served_is_intact(struct served *served)
{
	return (served->fd < 0 || file_stamp_verify(&served->identity.stamp, served->fd)) &&
	       (served->debug_fd < 0 || debug_file_is_intact(served));
}

/* libelf takes a file whose section headers are cut off for one that has none. */
static bool has_lost_sections(Elf *elf)
{
	GElf_Ehdr header;

	return gelf_getehdr(elf, &header) && header.e_shoff && header.e_shnum > 1 &&
	       !elf_nextscn(elf, NULL);
}

static int read_segments(struct identity *identity, Elf *elf, struct reply *reply)
{
	struct segment *segments = calloc(MAX_SEGMENTS, sizeof(*segments));
	GElf_Phdr header;
	size_t count = 0;

	if (!segments)
		return -ENOMEM;
	for (int i = 0; gelf_getphdr(elf, i, &header) && count < MAX_SEGMENTS; i++) {
		bool executable = header.p_flags & PF_X;

		if (header.p_type != PT_LOAD)
			continue;
		if (executable && header.p_filesz < header.p_memsz && !(header.p_flags & PF_W))
			identity->debug_only = true;
		segments[count++] = (struct segment){
			.offset = header.p_offset,
			.address = header.p_vaddr,
			.size = executable && identity->debug_only ? header.p_memsz
								   : header.p_filesz,
			.executable = executable,
		};
	}
	reply->parts[PART_SEGMENTS] = segments;
	reply->answer.sizes[PART_SEGMENTS] = count * sizeof(*segments);
	if (!count || has_lost_sections(elf))
		reply->answer.names_problem = FILE_DAMAGED;
	return 0;
}

static int identify(struct served *served, struct reply *reply)
{
	struct identity *identity = &served->identity;
	Elf *elf = elf_file_begin(served->fd >= 0 ? served->fd : served->debug_fd);
	int status;

	if (!elf)
		return FILE_DAMAGED;
	elf_file_build_id(elf, &identity->build_id);
	identity->debug_only = served->fd < 0;
	status = read_segments(identity, elf, reply);
	if (!status && served->fd >= 0)
		status = runtime_detect(elf, served->fd, &identity->runtime);
	elf_end(elf);
	return status;
}

int served_open(struct served *served, const struct request *request, int fd,
		const struct file_finder *finder, struct reply *reply)
{
	int status;

	*served = (struct served){
		.fd = fd,
		.debug_fd = -1,
		.flags = request->flags,
		.identity = { .build_id = request->build_id, .stamp = request->stamp },
		.finder = finder,
	};
	if (fd < 0) {
		served->fd = debug_file_open_binary(finder, &request->build_id);
		if (served->fd >= 0)
			served->identity.stamp = stamp_now(served->fd);
		else if (served_debug_file(served) < 0)
			return served->fd;
	}
	status = identify(served, reply);
	/* After the reading, so that a change in the middle of it is seen too. */
	if (status != -ENOMEM && !served_is_intact(served))
		status = FILE_CHANGED;
	reply->answer.identity = served->identity;
	return status;
}

void served_close(struct served *served)
{
	file_close(&served->fd);
	file_close(&served->debug_fd);
}
