#include "server/server.h"

#include "base/map.h"
#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "runtimes/kinds.h"
#include "server/compile.h"
#include "server/elf_names.h"

struct open_binary {
	struct served served;
	struct elf_names *names; /* NULL until names are asked for */
};

struct server {
	struct map binaries;	   /* by the caller's number */
	struct file_finder finder; /* of the call at hand */
};

struct server *server_new(void)
{
	return calloc(1, sizeof(struct server));
}

static void open_binary_free(struct open_binary *binary)
{
	if (!binary)
		return;
	elf_names_free(binary->names);
	served_close(&binary->served);
	free(binary);
}

void server_free(struct server *server)
{
	if (!server)
		return;
	map_for_each(entry, &server->binaries)
		open_binary_free(entry->pointer);
	map_free(&server->binaries);
	free(server);
}

static void server_close(struct server *server, u64 id)
{
	open_binary_free(map_get(&server->binaries, id));
	map_remove(&server->binaries, id);
}

static int server_open(struct server *server, struct call *call, struct reply *reply)
{
	const struct request *request = &call->request;
	struct open_binary *binary = calloc(1, sizeof(*binary));
	struct map_entry *entry;
	int status;

	if (!binary)
		return -ENOMEM;
	status = served_open(&binary->served, request, call->fd, &server->finder, reply);
	call->fd = -1;
	if (!status && !(request->flags & OPEN_BRIEFLY)) {
		server_close(server, request->binary);
		entry = map_insert(&server->binaries, request->binary);
		if (entry) {
			entry->pointer = binary;
			return 0;
		}
		status = -ENOMEM;
	}
	open_binary_free(binary);
	return status;
}

static Elf *read_debug_file(void *served)
{
	return elf_file_begin(served_debug_file(served));
}

static int answer_table(struct open_binary *binary, struct reply *reply)
{
	struct unwind_source source = { binary->served.fd, read_debug_file, &binary->served,
					runtime_kind(binary->served.identity.runtime.kind) };
	struct unwind_table table;
	int status = unwind_table_compile(&source, &table);

	reply->parts[PART_ROWS] = table.rows;
	reply->answer.sizes[PART_ROWS] = table.row_count * sizeof(*table.rows);
	reply->parts[PART_RULES] = table.rules;
	reply->answer.sizes[PART_RULES] = table.rule_count * sizeof(*table.rules);
	return status;
}

static int answer_names(struct open_binary *binary, const struct call *call, struct reply *reply)
{
	if (call->request.address_count > MAX_REQUEST_ADDRESSES)
		return -EINVAL;
	if (!binary->names)
		binary->names = elf_names_new(&binary->served);
	if (!binary->names)
		return -ENOMEM;
	return elf_names_answer(binary->names, call->addresses, call->request.address_count, reply);
}

/*
 * An answer holds only for the bytes that were mapped. So the files are checked before they are
 * read, and again afterwards; and a binary that has changed is closed, with all that came from it.
 */
static int server_read(struct server *server, const struct call *call, struct reply *reply)
{
	struct open_binary *binary = map_get(&server->binaries, call->request.binary);

	if (!binary)
		return -EBADF;
	if (served_is_intact(&binary->served)) {
		int status = call->request.type == REQUEST_TABLE
				     ? answer_table(binary, reply)
				     : answer_names(binary, call, reply);

		if (served_is_intact(&binary->served))
			return status;
	}
	server_close(server, call->request.binary);
	return FILE_CHANGED;
}

static int server_dispatch(struct server *server, struct call *call, struct reply *reply)
{
	struct open_binary *binary = map_get(&server->binaries, call->request.binary);

	switch (call->request.type) {
	case REQUEST_OPEN:
		return server_open(server, call, reply);
	case REQUEST_TABLE:
	case REQUEST_NAMES:
		return server_read(server, call, reply);
	case REQUEST_DROP_DWARF:
		elf_names_drop_dwarf(binary ? binary->names : NULL);
		return 0;
	case REQUEST_CLOSE:
		server_close(server, call->request.binary);
		return 0;
	default:
		return -EINVAL;
	}
}

void server_answer(struct server *server, struct call *call, struct reply *reply)
{
	const struct open_binary *binary;

	server->finder = call->finder;
	reply->answer.status = server_dispatch(server, call, reply);
	server->finder = (struct file_finder){ 0 };
	file_close(&call->fd);
	if (reply->answer.status)
		reply_clear(reply);
	binary = map_get(&server->binaries, call->request.binary);
	if (!binary)
		return;
	reply->answer.memory = elf_names_memory(binary->names);
	reply->answer.dwarf_memory = elf_names_dwarf_memory(binary->names);
	reply->answer.descriptors = (u32)(binary->served.fd >= 0) + (binary->served.debug_fd >= 0);
}
