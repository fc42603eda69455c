/* Copies parts of one profile into another on demand, with all that they refer to. */
#pragma once

#include "analysis/views.h"

struct copier;

/* The source must not change meanwhile. NULL when memory has run out. */
struct copier *copier_new(struct profile *target, const struct profile *source);
void copier_free(struct copier *copier);
/* 0, or -ENOMEM if anything has failed in the copier or the target. */
int copier_status(const struct copier *copier, struct ktally_error *err);
/* Makes copier_stack() copy only the frames that `view` shows. Call it before copying any. */
void copier_set_view(struct copier *copier, enum frame_view view);

/* Each takes an id of the source and gives one of the target. Mappings keep their binary ids. */
u32 copier_string(struct copier *copier, u32 id);
u32 copier_mapping(struct copier *copier, u32 id);
u32 copier_stack(struct copier *copier, u32 id);
/* Copies only the labels for whose key `keep` is true; or all, if it is NULL. */
u32 copier_labels(struct copier *copier, u32 id, bool (*keep)(void *context, const char *key),
		  void *context);
