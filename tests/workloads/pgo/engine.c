/* Usage: engine SCRIPT SEED ROUNDS. Runs the script's main() in Duktape, and prints its result. */
#include <stdio.h>

#if __has_include(<duktape.h>)
#include <duktape.h>

int main(int argc, char **argv)
{
	static char text[65536];
	FILE *script = argc == 4 ? fopen(argv[1], "re") : NULL;
	duk_context *engine = duk_create_heap_default();

	if (!script || !fread(text, 1, sizeof(text) - 1, script))
		return 1;
	duk_eval_string_noresult(engine, text);
	duk_get_global_string(engine, "main");
	duk_push_string(engine, argv[2]);
	duk_push_string(engine, argv[3]);
	duk_call(engine, 2);
	puts(duk_to_string(engine, -1));
	duk_destroy_heap(engine);
	return fclose(script);
}
#endif
