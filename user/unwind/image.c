#include "unwind/image.h"

#include <stdlib.h>
#include <string.h>

#include "binaries/file.h"

#define WINDOW_BYTES 4096

/* The bytes of the file from the last short read on. */
struct image_window {
	u32 start, size;
	u8 bytes[WINDOW_BYTES];
};

static void add_segment(struct image *image, const GElf_Phdr *header)
{
	if (image->segment_count == MAX_SEGMENTS || !header->p_filesz ||
	    header->p_offset >= UINT32_MAX || header->p_filesz >= UINT32_MAX - header->p_offset)
		return;
	image->segments[image->segment_count++] = (struct image_segment){
		.address = header->p_vaddr,
		.offset = (u32)header->p_offset,
		.size = (u32)header->p_filesz,
		.executable = header->p_flags & PF_X,
	};
}

bool image_open(struct image *image, int fd)
{
	Elf *elf = elf_file_begin(fd);
	GElf_Phdr header;

	*image =
		(struct image){ .fd = fd, .elf = elf, .window = calloc(1, sizeof(*image->window)) };
	if (!gelf_getehdr(elf, &image->header))
		return false;
	for (int i = 0; i < image->header.e_phnum && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_LOAD)
			add_segment(image, &header);
		else if (header.p_type == PT_GNU_EH_FRAME)
			image->eh_frame_hdr = header.p_vaddr;
		else if (header.p_type == PT_INTERP)
			image->has_interpreter = true;
	}
	for (u32 i = 0; i < image->segment_count; i++)
		if (image->segments[i].executable)
			return true;
	return false;
}

void image_close(struct image *image)
{
	elf_end(image->elf);
	free(image->window);
	image->elf = NULL;
	image->window = NULL;
}

static bool may_read(const struct image *image, u64 size)
{
	return size <= IMAGE_MAX_READ && file_justifies(image->fd, size);
}

const struct image_segment *image_segment_at(const struct image *image, u64 address)
{
	for (u32 i = 0; i < image->segment_count; i++)
		if (address - image->segments[i].address < image->segments[i].size)
			return &image->segments[i];
	return NULL;
}

bool image_locate_code(const struct image *image, u64 address, u64 size, u32 *start, u32 *end)
{
	const struct image_segment *segment = image_segment_at(image, address);
	u32 within;

	if (!segment || !segment->executable || !size)
		return false;
	within = (u32)(address - segment->address);
	*start = segment->offset + within;
	*end = *start + (u32)MIN_OF(size, segment->size - within);
	return true;
}

static bool window_holds(const struct image_window *window, u32 offset, u32 size)
{
	return offset >= window->start && (u64)offset + size <= (u64)window->start + window->size;
}

/* Most reads are of a function's first bytes, in the file's order. One system call serves many. */
bool image_copy(const struct image *image, u32 offset, u32 size, u8 *buffer)
{
	struct image_window *window = size && size <= WINDOW_BYTES / 8 ? image->window : NULL;

	if (window && !window_holds(window, offset, size)) {
		window->start = offset;
		window->size = file_read(image->fd, window->bytes, WINDOW_BYTES, offset)
				       ? WINDOW_BYTES
				       : 0;
	}
	if (!window || !window->size)
		return file_read(image->fd, buffer, size, offset);
	memcpy(buffer, window->bytes + (offset - window->start), size);
	return true;
}

/* Only for a few large pieces: libelf keeps them in a list, which it searches each time. */
static const u8 *image_read(const struct image *image, u32 offset, u32 size)
{
	Elf_Data *data;

	if (!size || !may_read(image, size))
		return NULL;
	data = elf_getdata_rawchunk(image->elf, offset, size, ELF_T_BYTE);
	return data ? data->d_buf : NULL;
}

bool image_read_address(const struct image *image, u64 address, u64 size, struct image_bytes *bytes)
{
	const struct image_segment *segment = image_segment_at(image, address);
	u32 within;

	if (!segment)
		return false;
	within = (u32)(address - segment->address);
	bytes->address = address;
	bytes->size = MIN_OF(size, segment->size - within);
	bytes->data = image_read(image, segment->offset + within, (u32)bytes->size);
	return bytes->data;
}

bool image_read_section(const struct image *image, Elf *elf, const char *name,
			struct image_bytes *bytes)
{
	GElf_Shdr header;
	GElf_Chdr packed;
	Elf_Scn *section = elf_file_section(elf, name, &header);
	Elf_Data *data;

	if (!section || !may_read(image, header.sh_size))
		return false;
	if (header.sh_flags & SHF_COMPRESSED &&
	    (!gelf_getchdr(section, &packed) || !may_read(image, packed.ch_size) ||
	     elf_compress(section, 0, 0) < 0))
		return false;
	data = elf_getdata(section, NULL);
	if (!data || !data->d_buf)
		return false;
	*bytes = (struct image_bytes){ data->d_buf, data->d_size, header.sh_addr };
	return true;
}
