#include "agent/encode.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "formats/pprof.h"

int encode_profile(const struct profile *profile, struct encoded *encoded, struct ktally_error *err)
{
	FILE *stream = open_memstream(&encoded->data, &encoded->size);
	bool failed;
	int ret;

	if (!stream)
		return error_no_memory(err);
	ret = pprof_write(profile, stream, true, err);
	failed = ferror(stream);
	if ((fclose(stream) || failed) && !ret)
		ret = error_no_memory(err);
	if (ret) {
		free(encoded->data);
		*encoded = (struct encoded){ 0 };
	}
	return ret;
}

size_t encoded_plain_size(const struct encoded *encoded)
{
	u32 size;

	/* A gzip stream ends with it. */
	memcpy(&size, encoded->data + encoded->size - sizeof(size), sizeof(size));
	return le32toh(size);
}

u64 count_samples(const struct profile *profile)
{
	size_t types;
	u64 sum = 0;

	profile_types(profile, &types);
	for (u32 id = 1; types && id <= profile_sample_count(profile); id++)
		sum += (u64)profile_sample(profile, id).values[0];
	return sum;
}
