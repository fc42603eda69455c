/* A program with an interpreter inside: linked to it, or with -DLIBRARY='"PATH"' loading it. */
#include <dlfcn.h>
#include <stdio.h>

int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
#ifdef LIBRARY
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
	int (*run)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;

	if (!run) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	return run(argc, argv);
#else
	return Py_BytesMain(argc, argv);
#endif
}
