/*
 * Passes a BPF object through libbpf's linker, which drops its DWARF and merges equal types. That
 * is what `bpftool gen object` does, but not every distribution has a package of that tool.
 */
#include <bpf/libbpf.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	struct bpf_linker *linker;
	int ret;

	if (argc != 3) {
		fputs("Usage: bpf_link OUTPUT INPUT\n", stderr);
		return 2;
	}
	/* libbpf prints the cause of a failure. */
	linker = bpf_linker__new(argv[1], NULL);
	ret = !linker || bpf_linker__add_file(linker, argv[2], NULL) ||
	      bpf_linker__finalize(linker);
	bpf_linker__free(linker);
	return ret;
}
