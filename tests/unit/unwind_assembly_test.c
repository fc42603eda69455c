/* Rules from the assembly of real libraries, checked at every instruction that they run. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>
#include <x264.h>

#include "stepper.h"

#define SIDE 16

/* Each library is opened only for its own test. These call its functions with their own types. */
#define STRING(name) #name
#define CALL(name) ((__typeof__(name) *)find(STRING(name)))

static void *library;

static void *find(const char *name)
{
	void *symbol = dlsym(library, name);

	assert_non_null(symbol);
	return symbol;
}

static void open_library(const char *name, const char *without_cfi)
{
	library = dlopen(name, RTLD_NOW);
	if (!library && getenv("CI"))
		fail_msg("%s", dlerror());
	if (!library) {
		print_message("%s\n", dlerror());
		skip();
	}
	stepper_load(without_cfi);
}

static int close_library(UNUSED void **state)
{
	stepper_unload();
	return library ? dlclose(library) : 0;
}

/* At most one instruction in a thousand may be cut. */
static void check(const char *name, void (*function)(void *), void *argument)
{
	struct stepper_tally tally = stepper_run(name, function, argument);

	assert_int_equal(tally.wrong + tally.misdecoded, 0);
	assert_true(tally.whole > 200);
	assert_in_range(tally.cut, 0, tally.whole / 1000);
}

static void fill(u8 *bytes, size_t size, u32 shift)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = (u8)((i + shift) % SIDE * 5 + (i + shift) * (i + shift) % 23);
}

/* The sizes are odd so that the code for the edges runs too. The matrices are all zeroes. */
static void multiply(void *kernel)
{
	static double a[4096] __attribute__((aligned(64))), b[4096] __attribute__((aligned(64)));
	static double c[4096] __attribute__((aligned(64)));

	((void (*)(long, long, long, double, double, double *, double *, double *, long))kernel)(
		15, 7, 3, 1.1, 1.1, a, b, c, 16);
}

static void openblas(UNUSED void **state)
{
	const struct {
		const char *name;
		bool runs;
	} cores[] = {
		{ "PRESCOTT", true },
		{ "CORE2", __builtin_cpu_supports("ssse3") },
		{ "NEHALEM", __builtin_cpu_supports("sse4.2") },
		{ "SANDYBRIDGE", __builtin_cpu_supports("avx") },
		{ "HASWELL", __builtin_cpu_supports("avx2") },
		{ "ZEN", __builtin_cpu_supports("avx2") },
		{ "SKYLAKEX", __builtin_cpu_supports("avx512vl") },
	};
	const char *kernels[] = { "sgemm_kernel", "dgemm_kernel", "cgemm_kernel_n",
				  "zgemm_kernel_n" };
	char name[64];

	setenv("OPENBLAS_NUM_THREADS", "1", 1);
	open_library("libopenblas.so.0", NULL);
	for (size_t i = 0; i < ARRAY_SIZE(cores); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(kernels) && cores[i].runs; j++) {
			snprintf(name, sizeof(name), "%s_%s", kernels[j], cores[i].name);
			check(name, multiply, find(name));
		}
	}
}

struct picture {
	struct jpeg_compress_struct writer;
	struct jpeg_decompress_struct reader;
	__typeof__(jpeg_write_scanlines) *write_lines;
	__typeof__(jpeg_read_scanlines) *read_lines;
	u8 pixels[SIDE][SIDE * 3];
};

static void compress(void *argument)
{
	struct picture *picture = argument;

	for (u32 y = 0; y < SIDE; y++)
		picture->write_lines(&picture->writer, &(JSAMPROW){ picture->pixels[y] }, 1);
}

static void decompress(void *argument)
{
	struct picture *picture = argument;

	for (u32 y = 0; y < SIDE; y++)
		picture->read_lines(&picture->reader, &(JSAMPROW){ picture->pixels[y] }, 1);
}

static void jpeg_both_ways(J_DCT_METHOD method)
{
	struct picture picture = { .write_lines = CALL(jpeg_write_scanlines),
				   .read_lines = CALL(jpeg_read_scanlines) };
	struct jpeg_compress_struct *writer = &picture.writer;
	struct jpeg_decompress_struct *reader = &picture.reader;
	struct jpeg_error_mgr errors;
	unsigned long size = 0;
	u8 *file = NULL;

	fill(picture.pixels[0], sizeof(picture.pixels), 0);
	writer->err = reader->err = CALL(jpeg_std_error)(&errors);
	CALL(jpeg_CreateCompress)(writer, JPEG_LIB_VERSION, sizeof(*writer));
	CALL(jpeg_mem_dest)(writer, &file, &size);
	writer->image_width = writer->image_height = SIDE;
	writer->input_components = 3;
	writer->in_color_space = JCS_RGB;
	CALL(jpeg_set_defaults)(writer);
	writer->dct_method = method;
	CALL(jpeg_start_compress)(writer, true);
	check("compress", compress, &picture);
	CALL(jpeg_finish_compress)(writer);
	CALL(jpeg_destroy_compress)(writer);

	CALL(jpeg_CreateDecompress)(reader, JPEG_LIB_VERSION, sizeof(*reader));
	CALL(jpeg_mem_src)(reader, file, size);
	CALL(jpeg_read_header)(reader, true);
	reader->dct_method = method;
	CALL(jpeg_start_decompress)(reader);
	check("decompress", decompress, &picture);
	CALL(jpeg_destroy_decompress)(reader);
	free(file);
}

static void libjpeg_turbo(UNUSED void **state)
{
	open_library("libjpeg.so.62", NULL);
	jpeg_both_ways(JDCT_ISLOW);
	jpeg_both_ways(JDCT_FLOAT);
}

struct video {
	__typeof__(x264_encoder_encode) *encode;
	x264_t *encoder;
	x264_picture_t frame;
};

static void encode(void *argument)
{
	struct video *video = argument;
	x264_picture_t out;
	x264_nal_t *units;
	int count;

	video->encode(video->encoder, &units, &count, &video->frame, &out);
}

/* `cpu` limits the instruction sets that x264 chooses from. */
static void x264_frames(u32 cpu)
{
	struct video video = { .encode = CALL(x264_encoder_encode) };
	x264_param_t options;

	CALL(x264_param_default_preset)(&options, "medium", "zerolatency");
	options.cpu &= cpu;
	options.i_threads = 1;
	options.i_width = SIDE;
	options.i_height = SIDE;
	options.i_log_level = X264_LOG_NONE;
	video.encoder = CALL(x264_encoder_open)(&options);
	assert_non_null(video.encoder);
	assert_int_equal(CALL(x264_picture_alloc)(&video.frame, X264_CSP_I420, SIDE, SIDE), 0);
	for (u32 i = 0; i < 2; i++) {
		fill(video.frame.img.plane[0], SIDE * SIDE * 3 / 2, i * 3);
		video.frame.i_pts = i;
		/* The second frame is predicted from the first, and so runs more kinds of code. */
		if (i)
			check("encode", encode, &video);
		else
			encode(&video);
	}
	CALL(x264_picture_clean)(&video.frame);
	CALL(x264_encoder_close)(video.encoder);
}

static void x264(UNUSED void **state)
{
	char name[32];

	snprintf(name, sizeof(name), "libx264.so.%d", X264_BUILD);
	open_library(name, NULL);
	x264_frames(UINT32_MAX);
	x264_frames(X264_CPU_AVX - 1);
}

static void digest(void *function)
{
	static u8 input[1024], output[64];

	((void (*)(const u8 *, size_t, u8 *))function)(input, sizeof(input), output);
}

/* OpenSSL's assembly has CFI, and keeps the stack pointer in more ways than any other. */
static void openssl_without_cfi(UNUSED void **state)
{
	static const char *const digests[] = { "SHA1", "SHA256", "SHA512" };
	/* Without the SHA extensions and AVX2, all three realign the stack. */
	setenv("OPENSSL_ia32cap", ":~0x20000020", 1);
	open_library("libcrypto.so.3", "libcrypto");
	for (size_t i = 0; i < ARRAY_SIZE(digests); i++) {
		digest(find(digests[i]));
		check(digests[i], digest, find(digests[i]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(openblas, close_library),
		cmocka_unit_test_teardown(libjpeg_turbo, close_library),
		cmocka_unit_test_teardown(x264, close_library),
		cmocka_unit_test_teardown(openssl_without_cfi, close_library),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
