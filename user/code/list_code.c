#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "binaries/file.h"
#include "code/disassembler.h"
#include "code/lister.h"
#include "symbols/demangle.h"

struct placed_site {
	u64 address;
	struct site *site;
};

/* The work on one binary. */
struct job {
	struct lister *lister;
	struct code_file *binary;
	struct disassembler *disassembler;
	VEC(struct placed_site) sites; /* by address */
	size_t next;		       /* the first of those that has no row yet */
};

static void refuse(struct lister *lister, struct site *site, const char *why)
{
	struct listing *listing = lister->listing;
	const char *note = lister_keep(lister, why);

	if (!listing->parts.count || listing->parts.items[listing->parts.count - 1].note != note) {
		struct listing_part *part = lister_add_part(
			lister, site, calls_name(lister->selection->calls, site->call.name));

		if (!part)
			return;
		part->note = note;
		part->is_refused = true;
	}
	site->part = (u32)listing->parts.count - 1;
}

static void refuse_for(struct lister *lister, struct site *site, int problem)
{
	const struct profile_mapping *mapping =
		profile_mapping(lister->profile, site->call.mapping);
	struct ktally_error why;

	error_format(&why, problem, "no code from %.400s: %s%s",
		     profile_string(lister->profile, mapping->path),
		     problem == FILE_UNPLACED ? "it does not tell where the function starts"
					      : file_problem(problem),
		     problem == FILE_UNPLACED || problem == FILE_TOO_LARGE
			     ? ""
			     : "; put a copy under --symfs, or set DEBUGINFOD_URLS");
	refuse(lister, site, why.message);
}

/* The text of an instruction, and where it leads. One that the library lacks is given as bytes. */
static void read_instruction(struct job *job, struct code code, struct instruction *instruction)
{
	char *text = instruction->text, buffer[MAX_NAME_SIZE];
	const size_t room = sizeof(instruction->text);
	struct code_symbol target;
	size_t used;

	if (!disassembler_read(job->disassembler, code, instruction)) {
		instruction->size = code_file_reader(job->binary)->read_jump(code).size;
		snprintf(text, room, ".byte  ");
		for (u32 i = 0; i < instruction->size && i < code.size; i++) {
			used = strlen(text);
			snprintf(text + used, room - used, "%s0x%02x", i ? "," : " ",
				 code.bytes[i]);
		}
		return;
	}
	if (!instruction->target || code_file_symbol(job->binary, instruction->target, &target) ||
	    !target.symbol)
		return;
	used = strlen(text);
	if (instruction->target == target.symbol->start)
		snprintf(text + used, room - used, " <%.160s>", demangle(target.name, buffer));
	else
		snprintf(text + used, room - used, " <%.160s+0x%" PRIx64 ">",
			 demangle(target.name, buffer), instruction->target - target.symbol->start);
}

static bool has_function(const struct source_lines *lines, const char *system_name)
{
	for (size_t i = 0; i < lines->count; i++)
		if (strcmp(lines->items[i].system_name, system_name) == 0)
			return true;
	return false;
}

static void set_origin(struct lister *lister, const struct source_lines *lines,
		       struct listing_row *row)
{
	const struct source_line *inner = lines->items;
	char buffer[MAX_NAME_SIZE];

	if (!lines->count || !inner->file)
		return;
	row->file = lister_keep(lister, inner->file);
	row->function = lister_keep(lister, inner->name ?: demangle(inner->system_name, buffer));
	row->line = inner->line;
}

/* If the function is only inlined into this code, `inlined` is its system name. */
static void add_rows(struct job *job, struct code code, const char *inlined)
{
	struct lister *lister = job->lister;
	struct instruction instruction;
	bool has_rows = false, has_gap = false;

	for (; code.size && !lister->failed; code = code_after(code, instruction.size)) {
		struct listing_row row = { .address = code.address, .after_gap = has_gap };
		const struct source_lines *lines;
		size_t end = job->next;
		u32 index;

		read_instruction(job, code, &instruction);
		while (end < job->sites.count &&
		       job->sites.items[end].address - code.address < instruction.size)
			end++;
		lister->failed |= code_file_lines(job->binary, code.address, &lines) != 0;
		if (inlined && end == job->next && !has_function(lines, inlined)) {
			has_gap = has_rows;
			continue;
		}
		set_origin(lister, lines, &row);
		row.text = lister_keep(lister, instruction.text);
		index = lister_add_row(lister, row);
		for (; job->next < end; job->next++) {
			job->sites.items[job->next].site->part =
				(u32)lister->listing->parts.count - 1;
			job->sites.items[job->next].site->row = index;
		}
		has_rows = true;
		has_gap = false;
	}
}

/* Gives its text to each row from `first` on that has the same file. */
static void add_source_of(struct job *job, const struct site *site, struct listing_part *part,
			  struct listing_row *first)
{
	struct source_wanted wanted = { .path = first->file,
					.binary = job->binary,
					.address = first->address,
					.recorded_ns = site_recorded_ns(job->lister, site) };
	struct listing_row *end = part->rows.items + part->rows.count;
	struct source_file file;
	struct ktally_error why;
	int status;

	for (struct listing_row *row = first; row < end; row++)
		if (row->file == first->file)
			wanted.last_line = MAX_OF(wanted.last_line, row->line);
	status = source_file_open(&job->lister->search, &wanted, &file, &why);
	if (!status && file.may_differ)
		error_format(&why, FILE_DIFFERENT, "%.400s is %s", file.path, file.checked);
	if ((status ? status != -ENOENT : file.may_differ) && !part->note)
		part->note = lister_keep(job->lister, why.message);
	for (struct listing_row *row = first; !status && row < end; row++)
		if (row->file == first->file && row->line)
			row->source = lister_keep(job->lister, file.lines.items[row->line - 1]);
	source_file_close(&file);
}

static void add_source(struct job *job, const struct site *site, struct listing_part *part)
{
	struct map tried = { 0 };

	vec_for_each(row, &part->rows) {
		if (!row->file || map_find(&tried, (uintptr_t)row->file))
			continue;
		job->lister->failed |= !map_insert(&tried, (uintptr_t)row->file);
		add_source_of(job, site, part, row);
	}
	map_free(&tried);
}

/* Lists the function of the binary that holds the next site. */
static void list_function(struct job *job)
{
	struct lister *lister = job->lister;
	const struct profile *profile = lister->profile;
	struct placed_site next = job->sites.items[job->next];
	const struct profile_function *own = site_function(lister, next.site), *outer = own;
	const char *title = calls_name(lister->selection->calls, next.site->call.name);
	size_t count;
	const struct profile_line *lines =
		profile_lines(profile, profile_frame(profile, next.site->call.frame).lines, &count);
	struct listing_part *part;
	struct code code;
	int status = code_file_function(job->binary, next.address, &code);

	if (status) {
		refuse_for(lister, next.site, status);
		job->next++;
		return;
	}
	if (count > 1) {
		outer = profile_function(profile, lines[count - 1].function);
		title = profile_string(profile, outer->name ?: outer->system_name);
	}
	part = lister_add_part(lister, next.site, title);
	if (!part)
		return;
	add_rows(job, code,
		 outer->name == own->name ? NULL : profile_string(profile, own->system_name));
	add_source(job, next.site, part);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct placed_site *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->site->number, b->site->number);
}

static int list_functions(struct job *job, struct site *sites, size_t count,
			  struct ktally_error *err)
{
	struct lister *lister = job->lister;
	int status = disassembler_open(
		code_file_reader(job->binary) ? code_file_machine(job->binary) : EM_NONE,
		&job->disassembler, err);

	for (size_t i = 0; !status && i < count; i++) {
		struct placed_site placed = { .site = &sites[i] };

		if (code_file_place(job->binary, lister->profile, sites[i].call.frame,
				    &placed.address))
			lister->failed |= vec_push(&job->sites, placed) != 0;
		else
			refuse_for(lister, &sites[i], FILE_UNPLACED);
	}
	vec_sort(&job->sites, compare_addresses);
	while (!status && !lister->failed && job->next < job->sites.count)
		list_function(job);
	return status;
}

static const char *why_no_code(const struct lister *lister, const struct site *site)
{
	if (!site->call.mapping)
		return "the profile has no addresses, so it cannot be disassembled";
	switch (profile_mapping_kind(lister->profile, site->call.mapping)) {
	case MAPPING_SCRIPT:
		return "a script's function has no machine code to show; use --source";
	case MAPPING_KERNEL:
		return "the kernel's code is patched as it runs, and a profile does not keep it";
	default:
		return "generated code is gone with its process, and a profile does not keep it";
	}
}

static int list_binary_code(struct lister *lister, struct site *sites, size_t count,
			    struct ktally_error *err)
{
	struct job job = { .lister = lister };
	int status = 0, problem;

	if (!site_is_native(lister, sites)) {
		for (size_t i = 0; i < count; i++)
			refuse(lister, &sites[i], why_no_code(lister, sites));
		return 0;
	}
	problem = code_file_find(&lister->search, lister->profile, sites->call.frame, &job.binary);
	if (!problem && code_file_machine(job.binary) == EM_NONE)
		problem = -ENOENT;
	for (size_t i = 0; problem && i < count; i++)
		refuse_for(lister, &sites[i], problem);
	if (!problem)
		status = list_functions(&job, sites, count, err);
	vec_free(&job.sites);
	disassembler_free(job.disassembler);
	code_file_free(job.binary);
	return status;
}

int listing_of_code(const struct selection *selection, const struct listing_options *options,
		    struct listing *listing, struct ktally_error *err)
{
	listing->has_instructions = true;
	return lister_run(selection, options, list_binary_code, listing, err);
}
