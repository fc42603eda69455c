/* An add-on for Node.js. relay(f) calls f from C. Node-API is stable, so it needs no header. */
#include <stddef.h>

typedef void *(*callback)(void *env, void *call);

int napi_get_cb_info(void *env, void *call, size_t *count, void **arguments, void **receiver,
		     void **data);
int napi_call_function(void *env, void *receiver, void *function, size_t count, void **arguments,
		       void **result);
int napi_create_function(void *env, const char *name, size_t length, callback function, void *data,
			 void **result);
void *relay(void *env, void *call);
void *napi_register_module_v1(void *env, void *exports);

void *relay(void *env, void *call)
{
	void *function, *receiver, *result = NULL;
	size_t count = 1;

	if (!napi_get_cb_info(env, call, &count, &function, &receiver, NULL))
		napi_call_function(env, receiver, function, 0, NULL, &result);
	return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
	napi_create_function(env, "relay", 5, relay, NULL, &exports);
	return exports;
}
