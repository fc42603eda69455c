#include "formats/bolt.h"

#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"

/* BOLT calls the local symbols of one name NAME/1, NAME/2 and so on, in order of address. */
struct locals {
	size_t next; /* the symbols before this one have been counted */
	struct intern names;
	VEC(u32) counts;
	char name[MAX_MANGLED_SIZE];
};

static int count_local(struct locals *locals, const char *name, u32 **count)
{
	u32 id;
	int added = intern_add(&locals->names, name, strlen(name), &id);

	if (added < 0 || (added && vec_push(&locals->counts, 0)))
		return -ENOMEM;
	*count = &locals->counts.items[id];
	return 0;
}

/* Symbols must come in order of address. */
static int number_local(struct locals *locals, const struct code_symbol *found, u32 *number)
{
	const struct symbol *symbols = found->table->symbols.items;
	u32 *count;

	for (; locals->next < found->table->symbols.count &&
	       symbols[locals->next].start < found->symbol->start;
	     locals->next++) {
		if (symbols[locals->next].rank != RANK_LOCAL ||
		    !symtab_name(found->table, &symbols[locals->next], locals->name))
			continue;
		if (count_local(locals, locals->name, &count))
			return -ENOMEM;
		++*count;
	}
	if (count_local(locals, found->name, &count))
		return -ENOMEM;
	*number = *count + 1;
	return 0;
}

static int write_name(const char *name, FILE *out)
{
	char *safe = text_to_printable(name);

	if (!safe)
		return -ENOMEM;
	for (const char *at = safe; *at; at++)
		fprintf(out, "%s%c", *at == ' ' || *at == '\\' ? "\\" : "", *at);
	free(safe);
	return 0;
}

static int write_sample(struct hits *hits, struct locals *locals, const struct hit *sample,
			FILE *out)
{
	struct code_symbol found;
	u32 number = 0;
	int status = code_file_symbol(hits->binary, sample->address, &found);

	/* Only names from a file are symbols. The others, such as puts@plt, are ktally's own. */
	if (status || !found.symbol || !found.table->file_size)
		return status;
	if (found.symbol->rank == RANK_LOCAL && number_local(locals, &found, &number))
		return -ENOMEM;
	fputs("1 ", out);
	status = write_name(found.name, out);
	if (number)
		fprintf(out, "/%u", number);
	fprintf(out, " %" PRIx64 " %" PRId64 "\n", sample->address - found.symbol->start,
		sample->count);
	return status;
}

static int write_samples(struct hits *hits, FILE *out)
{
	struct locals *locals = calloc(1, sizeof(*locals));
	int status = 0;

	if (!locals)
		return -ENOMEM;
	/* For cycles, BOLT divides a block's samples by its length. That is right for time too. */
	fputs("no_lbr ", out);
	status = write_name(hits->event ?: "cycles", out);
	fputs(":\n", out);
	vec_for_each(sample, &hits->samples)
		status = status ?: write_sample(hits, locals, sample, out);
	intern_free(&locals->names);
	vec_free(&locals->counts);
	free(locals);
	return status;
}

static int check_binary(const struct code_file *binary, const struct hits_options *options,
			struct ktally_error *err)
{
	if (code_file_has_section(binary, ".note.bolt_info"))
		return error_set(err, -EINVAL,
				 "%s has been through BOLT already; record the binary that it was "
				 "made from",
				 options->binary);
	if (!code_file_has_section(binary, ".symtab"))
		return error_set(
			err, -EINVAL,
			"%s is stripped, and BOLT needs its symbols; name the binary as it "
			"was linked",
			options->binary);
	if (!code_file_has_section(binary, ".rela.text"))
		log_warn(options->log,
			 "%s was linked without -Wl,--emit-relocs, so BOLT cannot move its "
			 "functions",
			 options->binary);
	return 0;
}

int bolt_write(const struct profile *profile, const struct hits_options *options, FILE *out,
	       struct ktally_error *err)
{
	struct hits hits;
	int status = hits_collect(profile, options, &hits, err);

	status = status ?: check_binary(hits.binary, options, err);
	if (!status && write_samples(&hits, out))
		status = error_no_memory(err);
	hits_free(&hits);
	return status;
}
