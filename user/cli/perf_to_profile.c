/* The command line of Google's perf_to_profile, which pprof runs when it is given perf.data. */
#include <getopt.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "formats/pprof.h"
#include "io/load.h"

static const char usage[] =
	"Usage: perf_to_profile -i INPUT -o OUTPUT [-f] [-j]\n"
	"\n"
	"Turns perf.data into an uncompressed pprof profile. 'ktally convert' can do more.\n"
	"\n"
	"Options:\n"
	"  -i INPUT   perf.data or a PerfDataProto\n"
	"  -o OUTPUT  the profile to write\n"
	"  -f         overwrite OUTPUT if it exists\n"
	"  -j         accepted and ignored: mappings may always be split anywhere\n"
	"  -h         show this text\n";

/*
 * Writes in place. pprof reads the result through a descriptor that it opened earlier, so it would
 * not see a file that was renamed over the path.
 */
static int overwrite(const struct profile *profile, const char *path, struct ktally_error *err)
{
	FILE *out = fopen(path, "we");
	int ret;

	if (!out)
		return error_errno(err, "cannot write %s", path);
	ret = pprof_write(profile, out, false, err);
	if (!ret && (fflush(out) || ferror(out)))
		ret = error_errno(err, "cannot write %s", path);
	if (fclose(out) && !ret)
		ret = error_errno(err, "cannot write %s", path);
	return ret;
}

static bool is_same_file(const char *one, const char *other)
{
	struct stat a, b;

	return stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int convert(const char *input, const char *output, bool force, struct ktally_error *err)
{
	struct binary_store_options binaries = { .log = &cli_log };
	struct load_options load = { .require_samples = true, .log = &cli_log };
	struct outfile_options ownership = cli_outfile_options();
	bool exists = access(output, F_OK) == 0;
	struct profile *profile = NULL;
	struct outfile *file = NULL;
	struct binary_store *store;
	int ret;

	if (is_same_file(input, output))
		return error_set(err, -EINVAL, "%s is the input too; name another output", output);
	if (exists && !force)
		return error_set(err, -EEXIST, "%s exists; add -f to overwrite it", output);
	store = binary_store_new(&binaries);
	if (!store)
		return error_no_memory(err);
	ret = exists ? 0 : outfile_open(output, &ownership, &file, err);
	if (!ret)
		ret = load_profile(&input, 1, &load, store, &profile, err);
	if (!ret)
		ret = exists ? overwrite(profile, output, err)
			     : pprof_write(profile, outfile_stream(file), false, err);
	if (!ret && file)
		ret = outfile_commit(file, err);
	outfile_free(file);
	profile_free(profile);
	binary_store_free(store);
	return ret;
}

int perf_to_profile_main(int argc, char **argv)
{
	static const struct option help[] = { { "help", no_argument, NULL, 'h' }, { 0 } };
	const char *input = NULL, *output = NULL;
	struct ktally_error err;
	bool force = false;
	int option;

	while ((option = getopt_long(argc, argv, "i:o:fjh", help, NULL)) != -1 && option != '?') {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		if (option == 'i')
			input = optarg;
		if (option == 'o')
			output = optarg;
		force |= option == 'f';
	}
	/* Google's tool exits with 1 for wrong usage too. */
	if (option == '?' || !input || !output || optind < argc) {
		fputs(usage, stderr);
		return EXIT_FAILURE;
	}
	cli_raise_file_limit();
	return convert(input, output, force, &err) ? cli_fail(&err) : EXIT_SUCCESS;
}
