#include "agent/encode.h"

#include <libdeflate.h>
#include <stdlib.h>

#include "formats/pprof.h"

/* The quickest, which also has the least to set up for each of many small profiles. */
#define GZIP_LEVEL 1

int encode_with(int (*write)(const struct profile *profile, FILE *out, struct ktally_error *err),
		const struct profile *profile, struct encoded *encoded, struct ktally_error *err)
{
	FILE *stream = open_memstream(&encoded->data, &encoded->size);
	bool failed;
	int ret;

	if (!stream)
		return error_no_memory(err);
	ret = write(profile, stream, err);
	failed = ferror(stream);
	if ((fclose(stream) || failed) && !ret)
		ret = error_no_memory(err);
	if (ret) {
		free(encoded->data);
		*encoded = (struct encoded){ 0 };
	}
	return ret;
}

static int write_gzipped_pprof(const struct profile *profile, FILE *out, struct ktally_error *err)
{
	return pprof_write(profile, out, true, err);
}

int encode_profile(const struct profile *profile, struct encoded *encoded, struct ktally_error *err)
{
	return encode_with(write_gzipped_pprof, profile, encoded, err);
}

int encode_gzip(struct compressor *compressor, const struct encoded *plain, struct encoded *packed,
		struct ktally_error *err)
{
	size_t room = libdeflate_gzip_compress_bound(NULL, plain->size);

	if (!compressor->state)
		compressor->state = libdeflate_alloc_compressor(GZIP_LEVEL);
	packed->data = compressor->state ? malloc(room) : NULL;
	if (!packed->data)
		return error_no_memory(err);
	packed->size = libdeflate_gzip_compress(compressor->state, plain->data, plain->size,
						packed->data, room);
	return 0;
}

void compressor_free(struct compressor *compressor)
{
	libdeflate_free_compressor(compressor->state);
}
