#include "agent/services.h"

#include <jansson.h>
#include <string.h>

#include "agent/labels.h"

#define LIFETIME (600 * NS_PER_SEC)

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct service *)left)->name, ((const struct service *)right)->name);
}

static void remove_service(struct services *services, struct service *service)
{
	const struct service *last = services->list.items + --services->list.count;

	free(service->name);
	memmove(service, service + 1, (size_t)(last - service) * sizeof(*service));
}

/* False if all have samples at this time. */
static bool make_room(struct services *services, u64 time)
{
	struct service *stalest = services->list.items;

	if (services->list.count < SERVICES_MAX)
		return !vec_reserve(&services->list, 1);
	vec_for_each(service, &services->list) {
		if (service->seen < stalest->seen)
			stalest = service;
	}
	if (stalest->seen == time)
		return false;
	remove_service(services, stalest);
	return true;
}

void services_note(struct services *services, const char *name, u64 time)
{
	struct service added = { (char *)name, time }, *place = NULL;

	if (services->list.count)
		place = bsearch(&added, services->list.items, services->list.count, sizeof(added),
				compare_names);
	if (place) {
		place->seen = time;
		return;
	}
	added.name = make_room(services, time) ? strdup(name) : NULL;
	if (!added.name)
		return;
	place = services->list.items + services->list.count++;
	for (; place > services->list.items && compare_names(place - 1, &added) > 0; place--)
		*place = place[-1];
	*place = added;
}

void services_expire(struct services *services, u64 time)
{
	for (size_t i = services->list.count; i--;) {
		if (services->list.items[i].seen + LIFETIME < time)
			remove_service(services, &services->list.items[i]);
	}
}

void services_free(struct services *services)
{
	vec_for_each(service, &services->list)
		free(service->name);
	vec_free(&services->list);
}

char *services_as_targets(const struct services *services, const char *address)
{
	json_t *groups = json_array();
	bool failed = !groups;
	char *text;

	/* A scraper turns the label __param_NAME into the parameter NAME of its requests. */
	vec_for_each(service, &services->list)
		failed |= json_array_append_new(
				  groups, json_pack("{s:[s],s:{s:s,s:s}}", "targets", address,
						    "labels", SERVICE_KEY, service->name,
						    "__param_" SERVICE_KEY, service->name)) != 0;
	text = failed ? NULL : json_dumps(groups, JSON_COMPACT);
	json_decref(groups);
	return text;
}
