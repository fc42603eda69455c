/* Usage: embedder SCRIPT ARGUMENT... Runs a script in libphp. It needs none of PHP's headers. */
#include <stdio.h>

extern char executor_globals[];

int php_embed_init(int argc, char **argv);
void php_embed_shutdown(void);
void zend_stream_init_filename(void *handle, const char *path);
int php_execute_script(void *handle);

int main(int argc, char **argv)
{
	/* PHP's macros for catching errors use the globals, so real embedders have a copy too. */
	char *volatile globals = executor_globals;
	long handle[32];

	setvbuf(stdout, NULL, _IONBF, 0);
	if (!globals || argc < 2 || php_embed_init(argc - 1, argv + 1))
		return 1;
	zend_stream_init_filename(handle, argv[1]);
	php_execute_script(handle);
	php_embed_shutdown();
	return 0;
}
