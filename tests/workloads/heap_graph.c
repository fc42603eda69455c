/*
 * Usage: heap_graph app|tangle|chain OBJECTS > TRACE
 * Writes a Perfetto trace with one Java heap graph. All objects are reachable, and of 24 bytes.
 *   app     four references each; an object's class follows from its owner's, as in a program
 *   tangle  the same with classes at random, so that hardly any two paths merge
 *   chain   a linked list
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CLASSES 5000
#define ROOTS 1000
#define OBJECTS_PER_PACKET 5000

struct message {
	size_t size;
	unsigned char bytes[1 << 19];
};

static struct message list, item, graph, packet, trace;

static void put_varint(struct message *to, uint64_t value)
{
	for (; value > 127; value >>= 7)
		to->bytes[to->size++] = value | 128;
	to->bytes[to->size++] = value;
}

static void put_number(struct message *to, unsigned field, uint64_t value)
{
	put_varint(to, field << 3);
	put_varint(to, value);
}

/* Empties `from`. */
static void put_message(struct message *to, unsigned field, struct message *from)
{
	put_varint(to, field << 3 | 2);
	put_varint(to, from->size);
	memcpy(to->bytes + to->size, from->bytes, from->size);
	to->size += from->size;
	from->size = 0;
}

static void write_packet(int continued)
{
	static uint64_t index;

	put_number(&graph, 1, 7);
	put_number(&graph, 5, continued);
	put_number(&graph, 6, index++);
	put_number(&packet, 8, 1000);
	put_number(&packet, 10, 1);
	put_message(&packet, 56, &graph);
	put_message(&trace, 1, &packet);
	fwrite(trace.bytes, 1, trace.size, stdout);
	trace.size = 0;
}

static uint64_t scramble(uint64_t number)
{
	number *= 0x9e3779b97f4a7c15;
	return (number ^ number >> 32) * 0xd6e8feb86659fd93 >> 32;
}

static uint64_t address_of(uint64_t object)
{
	return 0x12c00000 + 24 * object;
}

/* Object N owns ROOTS + 2N and the one after. At every other level, the two differ in class. */
static uint64_t class_in_app(uint64_t object)
{
	uint64_t turns = 0, path = 0;
	int depth = 0;

	for (; object >= ROOTS; object = (object - ROOTS) / 2, depth++)
		turns = turns << 1 | object % 2;
	for (int level = 0; level < depth; level++)
		path = 3 * path + (level % 2 ? 0 : 1 + (turns >> level & 1));
	return scramble(path * ROOTS + object) % CLASSES;
}

int main(int argc, char **argv)
{
	uint64_t count = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
	int chain = count && !strcmp(argv[1], "chain"), app = count && !strcmp(argv[1], "app");

	if (count < ROOTS)
		return 2;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t first = chain ? i + 1 : ROOTS + 2 * i, end = first + (chain ? 1 : 2);

		put_number(&item, i ? 7 : 1, i ? 24 : address_of(0));
		put_number(&item, 2,
			   1 + (chain ? 0
				: app ? class_in_app(i)
				      : scramble(i) % CLASSES));
		for (uint64_t owned = first; owned < end; owned++)
			put_varint(&list, owned < count ? address_of(owned) : 0);
		for (uint64_t other = 0; !chain && other < 2; other++)
			put_varint(&list, address_of(scramble(2 * i + other) % (i + 1)));
		put_message(&item, 5, &list);
		put_message(&graph, 2, &item);
		if (i % OBJECTS_PER_PACKET == OBJECTS_PER_PACKET - 1 || i == count - 1)
			write_packet(1);
	}
	for (uint64_t i = 0; i < (chain ? 1 : ROOTS); i++)
		put_varint(&list, address_of(i));
	put_message(&item, 1, &list);
	put_number(&item, 2, 1);
	put_message(&graph, 7, &item);
	for (int i = 0; i < CLASSES; i++) {
		put_number(&item, 1, i + 1);
		list.size = sprintf((char *)list.bytes, "org.shop.Class%d", i);
		put_message(&item, 3, &list);
		put_number(&item, 4, 24);
		put_message(&graph, 9, &item);
	}
	write_packet(0);
	return fflush(stdout) != 0;
}
