/* Calls functions of the C library through their stubs. */
#include <string.h>

static const char *volatile text = "";
static volatile size_t sink;

int main(void)
{
	sink = strlen(text) + (size_t)memcmp(text, text + sink, sink);
	return strchr(text, (int)sink) != NULL;
}
