#include "symbols/dwarf_view.h"

#include <gelf.h>
#include <string.h>

#include "binaries/file.h"

static const char *const names[] = {
	[SECTION_INFO] = ".debug_info",
	[SECTION_ABBREV] = ".debug_abbrev",
	[SECTION_STR] = ".debug_str",
	[SECTION_STR_OFFSETS] = ".debug_str_offsets",
};

/* ELF's section 0 is unused, and section 1 has the names. */
#define FIRST_SECTION 2
#define NAME_ROOM 24

/* An ELF file in which each section has one byte, until it is pointed at the real contents. */
struct image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[FIRST_SECTION + ARRAY_SIZE(names)];
	char names[FIRST_SECTION + ARRAY_SIZE(names)][NAME_ROOM];
};

static bool to_file_order(void *items, size_t size, Elf_Type type, u8 order)
{
	Elf_Data data = { .d_buf = items, .d_type = type, .d_version = EV_CURRENT, .d_size = size };

	return elf64_xlatetof(&data, &data, order);
}

static bool fill_image(struct image *image, u8 order)
{
	image->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, order, EV_CURRENT },
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct image, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(image->sections),
		.e_shstrndx = 1,
	};
	image->sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					   .sh_offset = offsetof(struct image, names),
					   .sh_size = sizeof(image->names) };
	for (u32 i = FIRST_SECTION; i < ARRAY_SIZE(image->sections); i++) {
		memcpy(image->names[i], names[i - FIRST_SECTION], strlen(names[i - FIRST_SECTION]));
		image->sections[i] = (Elf64_Shdr){ .sh_name = i * NAME_ROOM,
						   .sh_type = SHT_PROGBITS,
						   .sh_size = 1 };
	}
	return to_file_order(&image->header, sizeof(image->header), ELF_T_EHDR, order) &&
	       to_file_order(image->sections, sizeof(image->sections), ELF_T_SHDR, order);
}

int dwarf_view_open(struct dwarf_view *view, const struct cursor *sections, bool is_big_endian)
{
	*view = (struct dwarf_view){ .image = calloc(1, sizeof(struct image)) };
	if (view->image && fill_image(view->image, is_big_endian ? ELFDATA2MSB : ELFDATA2LSB))
		view->elf = elf_memory(view->image, sizeof(struct image));
	if (!view->elf)
		return -ENOMEM;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		Elf_Data *data = elf_getdata(elf_getscn(view->elf, FIRST_SECTION + i), NULL);

		if (!data)
			return FILE_DAMAGED;
		data->d_buf = (void *)sections[i].at;
		data->d_size = (size_t)(sections[i].end - sections[i].at);
	}
	view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
	return view->dwarf ? 0 : FILE_DAMAGED;
}

void dwarf_view_close(struct dwarf_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	free(view->image);
	*view = (struct dwarf_view){ 0 };
}
