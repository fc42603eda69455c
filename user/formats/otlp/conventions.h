/* The attributes that OpenTelemetry's semantic conventions have for what a profile holds. */
#pragma once

#include "profile/profile.h"

#define OTLP_BUILD_ID "process.executable.build_id.gnu"
#define OTLP_FRAME_TYPE "profile.frame.type"
#define OTLP_COMMENTS "pprof.profile.comment"
#define OTLP_DEFAULT_TYPE "pprof.scope.default_sample_type"
#define OTLP_TYPE_ORDER "pprof.scope.sample_type_order"
/* There is no convention for marking a runtime's own native code. */
#define OTLP_INTERPRETER "ktally.mapping.interpreter"

/* What a set of labels says about the meaning of each of them. */
struct otlp_setting {
	bool has_service, has_pod;
	const char *workload_kind;
};

struct otlp_setting otlp_setting_of(const struct profile *profile,
				    const struct profile_label *labels, size_t count);

/* The attribute for a label's key, and the reverse. A key without a convention stays as it is. */
const char *otlp_attribute_name(const char *key, const struct otlp_setting *setting);
const char *otlp_label_key(const char *attribute);

/*
 * Whether a label says where its samples come from, and so belongs on their resource. An agent's
 * samples, which have a service, may have such labels under any name.
 */
bool otlp_is_of_resource(const char *key, const struct otlp_setting *setting);

/* The value of OTLP_FRAME_TYPE for the frames of a mapping, or NULL if it is not known. */
const char *otlp_frame_type(const struct profile *profile, u32 mapping);
