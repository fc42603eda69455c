#include "builder/ledger.h"

struct block {
	struct amount amount;
	u64 size; /* its real bytes that are left */
	u32 site;
};

struct account {
	struct map blocks;
	u64 bytes;
};

static void amount_add(struct amount *sum, struct amount amount)
{
	sum->object_parts += amount.object_parts;
	sum->bytes += amount.bytes;
}

struct amount ledger_at_peak(const struct ledger *ledger, u32 site)
{
	const struct site_sums *sums = &ledger->sites.items[site];

	return sums->changed <= ledger->peak_change ? sums->live : sums->at_peak;
}

/*
 * A growing heap is at a new peak with every block. So a site notes its share of the peak only when
 * it is about to change. A negative change is given as its complement.
 */
static void ledger_change(struct ledger *ledger, struct account *account, u32 site,
			  struct amount change)
{
	struct site_sums *sums = &ledger->sites.items[site];

	sums->at_peak = ledger_at_peak(ledger, site);
	sums->changed = ++ledger->changes;
	amount_add(&sums->live, change);
	account->bytes += change.bytes;
	ledger->bytes += change.bytes;
	if (ledger->bytes > ledger->peak_bytes) {
		ledger->peak_bytes = ledger->bytes;
		ledger->peak_change = ledger->changes;
	}
}

static void ledger_drop(struct ledger *ledger, struct account *account, struct block *block)
{
	ledger_change(ledger, account, block->site,
		      (struct amount){ -block->amount.object_parts, -block->amount.bytes });
	ledger->block_count--;
	free(block);
}

static struct account *account_get(struct ledger *ledger, u32 pid)
{
	struct map_entry *entry = map_insert(&ledger->processes, pid);

	if (!entry || entry->pointer || (entry->pointer = calloc(1, sizeof(struct account))))
		return entry ? entry->pointer : NULL;
	map_remove(&ledger->processes, pid);
	return NULL;
}

static struct amount sample_amount(const struct sample_event *sample)
{
	double objects = sample->size ? (double)sample->weight / (double)sample->size : 1;

	return (struct amount){ (u64)(objects * OBJECT_PARTS + 0.5), sample->weight };
}

int ledger_allocate(struct ledger *ledger, const struct event *event, u32 site, bool follow)
{
	const struct sample_event *sample = &event->sample;
	struct amount amount = sample_amount(sample);
	struct map_entry *entry = NULL;
	struct account *account;
	struct block *block;

	if (site == ledger->sites.count && vec_push(&ledger->sites, (struct site_sums){ 0 }))
		return -ENOMEM;
	amount_add(&ledger->sites.items[site].allocated, amount);
	/* A number comes twice only if an exec was missed. */
	ledger_release(ledger, event->pid, sample->block, 0);
	if (!follow)
		return 0;
	account = account_get(ledger, event->pid);
	block = malloc(sizeof(*block));
	if (account && block)
		entry = map_insert(&account->blocks, sample->block);
	if (!entry) {
		free(block);
		return -ENOMEM;
	}
	*block = (struct block){ amount, sample->size, site };
	entry->pointer = block;
	ledger->block_count++;
	ledger_change(ledger, account, site, amount);
	return 0;
}

void ledger_release(struct ledger *ledger, u32 pid, u64 number, u64 size)
{
	struct account *account = map_get(&ledger->processes, pid);
	struct block *block = account ? map_get(&account->blocks, number) : NULL;
	u64 bytes;

	if (!block)
		return;
	if (!size || size >= block->size) {
		map_remove(&account->blocks, number);
		ledger_drop(ledger, account, block);
		return;
	}
	bytes = (u64)((unsigned __int128)block->amount.bytes * size / block->size);
	block->amount.bytes -= bytes;
	block->size -= size;
	ledger_change(ledger, account, block->site, (struct amount){ 0, -bytes });
}

static void account_close(struct ledger *ledger, struct account *account, bool exited)
{
	map_for_each(entry, &account->blocks) {
		struct block *block = entry->pointer;

		if (exited)
			amount_add(&ledger->sites.items[block->site].abandoned, block->amount);
		ledger_drop(ledger, account, block);
	}
	map_free(&account->blocks);
	free(account);
}

void ledger_end_process(struct ledger *ledger, u32 pid, bool exited)
{
	struct account *account = map_get(&ledger->processes, pid);

	if (!account)
		return;
	account_close(ledger, account, exited);
	map_remove(&ledger->processes, pid);
}

u64 ledger_process_bytes(const struct ledger *ledger, u32 pid)
{
	const struct account *account = map_get(&ledger->processes, pid);

	return account ? account->bytes : 0;
}

int ledger_turn_page(struct ledger *ledger)
{
	u32 *numbers = calloc(ledger->sites.count + 1, sizeof(*numbers)), kept = 0;

	if (!numbers)
		return -ENOMEM;
	for (size_t site = 0; site < ledger->sites.count; site++) {
		struct amount live = ledger->sites.items[site].live;

		numbers[site] = kept;
		if (live.object_parts)
			ledger->sites.items[kept++] = (struct site_sums){ .live = live };
	}
	ledger->sites.count = kept;
	map_for_each(process, &ledger->processes) {
		map_for_each(entry, &((struct account *)process->pointer)->blocks) {
			struct block *block = entry->pointer;

			block->site = numbers[block->site];
		}
	}
	ledger->peak_bytes = ledger->bytes;
	ledger->peak_change = ledger->changes;
	free(numbers);
	return 0;
}

void ledger_free(struct ledger *ledger)
{
	map_for_each(entry, &ledger->processes)
		account_close(ledger, entry->pointer, false);
	map_free(&ledger->processes);
	vec_free(&ledger->sites);
}
