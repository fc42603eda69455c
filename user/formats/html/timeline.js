// When the cost arose. Time is cut into columns: equal steps of a recording, or an agent's windows.
"use strict";
/* exported Timeline, rateIn, findPeaks */

const CELL_FIELDS = 3;
/** To find bursts, time is cut into 32 slots for each word. */
const SLOT_WORDS = 4;
/** A burst has this many samples for each slot that it touches, and touches few of the busy slots. */
const BURST_SAMPLES_PER_SLOT = 6;
const BURST_MIN_SAMPLES = 10;
const BURST_MAX_SHARE = 1 / 8;
/** Of the highest peaks, the largest are kept. One ends where so many bars in a row are low. */
const PEAKS_TRIED = 50;
const MAX_PEAKS = 10;
const LOW_BARS = 3;

/**
 * What html_timeline.c writes.
 * @typedef {object} TimelineData
 * @property {number} origin the start by the clock, in milliseconds, or 0
 * @property {boolean} windows whether the columns are whole profiles, and so go by the clock
 * @property {string} columns packed; for each: its start after the end of the one before, its
 *   length, and how long sampling ran in it; all in microseconds
 * @property {number} cellCount
 * @property {string} cells packed; for each: its sample, as the distance from the one before; its
 *   first column, likewise if the sample is the same; how many further columns it is spread over;
 *   and a value for each type, in that type's unit from `units`
 * @property {number[]} units
 */

/** @typedef {{first: number, end: number}} Columns from `first` up to, but without, `end` */
/** @typedef {Columns & {seconds: number}} Bar */

/**
 * @param {number} word
 * @returns {number}
 */
function countBits(word) {
	let count = 0;

	for (let rest = word; rest; rest &= rest - 1)
		count++;
	return count;
}

class Timeline {
	/**
	 * @param {PageData} data
	 * @param {TimelineData} timeline
	 */
	constructor(data, timeline) {
		const columns = unpack(timeline.columns, new Float64Array(timeline.columns.length));

		this.data = data;
		this.origin = timeline.origin;
		this.windows = timeline.windows;
		this.units = timeline.units;
		this.count = columns.length / 3;
		/** In seconds, as all times here. */
		this.starts = new Float64Array(this.count);
		this.ends = new Float64Array(this.count);
		this.recorded = new Float64Array(this.count);
		for (let i = 0, at = 0; i < this.count; i++) {
			const [gap, length, recorded] = columns.subarray(3 * i, 3 * i + 3);

			this.starts[i] = (at += gap) / 1e6;
			this.ends[i] = (at += length) / 1e6;
			this.recorded[i] = recorded / 1e6;
		}
		this.stride = CELL_FIELDS + data.types.length;
		this.cells = unpack(timeline.cells, new Float64Array(timeline.cellCount * this.stride));
		for (let { cells, stride } = this, at = stride; at < cells.length; at += stride) {
			if (!cells[at])
				cells[at + 1] += cells[at + 1 - stride];
			cells[at] += cells[at - stride];
		}
	}

	/** @returns {Columns} */
	get whole() {
		return { first: 0, end: this.count };
	}

	/**
	 * @param {string} text as in "1.5-2"
	 * @returns {Columns | null} those whose middle is in the range
	 */
	parse(text) {
		const [from, to] = text.split("-").map(parseFloat);
		/** @param {number} start @param {number} i */
		const inside = (start, i) => start + this.ends[i] >= 2 * from && start + this.ends[i] < 2 * to;
		const first = this.starts.findIndex(inside);

		return first < 0 ? null : { first, end: this.starts.findLastIndex(inside) + 1 };
	}

	/**
	 * @param {Columns} columns
	 * @returns {string}
	 */
	format({ first, end }) {
		return `${Number(this.starts[first].toFixed(6))}-${Number(this.ends[end - 1].toFixed(6))}`;
	}

	/**
	 * @param {Columns} columns
	 * @returns {number} how long sampling ran in them
	 */
	seconds({ first, end }) {
		return this.recorded.subarray(first, end).reduce((a, b) => a + b, 0);
	}

	/**
	 * @param {number} type
	 * @param {number} process -1 for all
	 * @param {(stack: number, value: number, first: number, end: number) => void} visit
	 */
	eachCell(type, process, visit) {
		const { cells, stride, data: { samples, types } } = this;
		const unit = this.units[type];

		for (let at = 0; at < cells.length; at += stride) {
			const sample = cells[at] * (SAMPLE_FIELDS + types.length);
			const value = cells[at + CELL_FIELDS + type];

			if (value && (process < 0 || samples[sample + 1] === process))
				visit(samples[sample], value * unit, cells[at + 1], cells[at + 1] + cells[at + 2] + 1);
		}
	}

	/**
	 * @param {number} type
	 * @param {number} process
	 * @returns {number} how many cells hold any cost
	 */
	countCells(type, process) {
		let count = 0;

		this.eachCell(type, process, () => count++);
		return count;
	}

	/**
	 * Adds what each stack costs in some columns to `costs`.
	 * @param {Float64Array} costs
	 * @param {number} type
	 * @param {number} process
	 * @param {Columns} columns
	 */
	addCosts(costs, type, process, columns) {
		this.eachCell(type, process, (stack, value, first, end) => {
			const overlap = Math.min(end, columns.end) - Math.max(first, columns.first);

			if (overlap > 0)
				costs[stack] += (value * overlap) / (end - first);
		});
	}

	/**
	 * @param {number} type
	 * @param {number} process
	 * @param {(Uint8Array | null)[]} masks a stack counts if it is in all of them
	 * @returns {Float64Array} the cost in each column
	 */
	series(type, process, ...masks) {
		const given = masks.filter((mask) => mask !== null);
		const wanted = given[0]?.map((_, stack) => Number(given.every((mask) => mask[stack])));
		const changes = new Float64Array(this.count + 1);
		let level = 0;

		this.eachCell(type, process, (stack, value, first, end) => {
			if (!wanted || wanted[stack]) {
				changes[first] += value / (end - first);
				changes[end] -= value / (end - first);
			}
		});
		return changes.subarray(0, this.count).map((change) => Math.max(0, Math.round(1e3 * (level += change)) / 1e3));
	}

	/**
	 * Finds the functions that run only now and then, and densely. On a thread that is always busy,
	 * nothing else shows when it did something unusual.
	 * @param {Profile} profile
	 * @param {number} counts the type that counts samples
	 * @param {number} process
	 * @returns {Uint8Array} by name
	 */
	bursts({ starts, calls, names }, counts, process) {
		const nameCount = this.data.strings.length;
		const [ofStack, ofName] = [starts.length, nameCount].map((size) => ({
			slots: new Int32Array(size * SLOT_WORDS),
			samples: new Float64Array(size),
		}));
		const all = new Int32Array(SLOT_WORDS);
		const lastStack = new Int32Array(nameCount).fill(-1);

		this.eachCell(counts, process, (stack, value, first) => {
			const slot = Math.floor((first * 32 * SLOT_WORDS) / this.count);

			ofStack.slots[stack * SLOT_WORDS + (slot >> 5)] |= 1 << slot;
			all[slot >> 5] |= 1 << slot;
			ofStack.samples[stack] += value;
		});
		for (let stack = 0; stack + 1 < starts.length; stack++) {
			for (let at = starts[stack]; at < starts[stack + 1]; at++) {
				const name = names[calls[at]];

				if (lastStack[name] === stack)
					continue;
				lastStack[name] = stack;
				ofName.samples[name] += ofStack.samples[stack];
				for (let word = 0; word < SLOT_WORDS; word++)
					ofName.slots[name * SLOT_WORDS + word] |= ofStack.slots[stack * SLOT_WORDS + word];
			}
		}
		/** @param {Int32Array} words */
		const slotsIn = (words) => words.reduce((sum, word) => sum + countBits(word), 0);
		const mostSlots = BURST_MAX_SHARE * slotsIn(all);

		return Uint8Array.from(ofName.samples, (samples, name) => Number(
			samples >= BURST_MIN_SAMPLES &&
			slotsIn(ofName.slots.subarray(name * SLOT_WORDS, (name + 1) * SLOT_WORDS)) <=
				Math.min(mostSlots, samples / BURST_SAMPLES_PER_SLOT),
		));
	}

	/**
	 * Joins columns into bars of at least some length, but not across a gap of that length.
	 * @param {Columns} columns
	 * @param {number} seconds
	 * @returns {Bar[]}
	 */
	bars(columns, seconds) {
		const { starts, ends } = this;
		// A little less, so that rounding does not make some bars a column longer than others.
		const length = seconds - 1e-7;
		/** @type {Bar[]} */
		const bars = [];

		for (let i = columns.first; i < columns.end; i++) {
			const bar = bars.at(-1);
			// A short bar at the end would be mostly noise.
			const isRemainder = ends[columns.end - 1] - starts[i] < length / 2;

			if (bar && starts[i] - ends[i - 1] < length && (starts[i] - starts[bar.first] < length || isRemainder)) {
				bar.end++;
				bar.seconds += this.recorded[i];
			} else {
				bars.push({ first: i, end: i + 1, seconds: this.recorded[i] });
			}
		}
		return bars;
	}
}

/**
 * @param {Float64Array} series
 * @param {Bar} bar
 * @returns {number} its cost per second
 */
function rateIn(series, { first, end, seconds }) {
	return series.subarray(first, end).reduce((a, b) => a + b, 0) / (seconds || 1);
}

/**
 * @param {number[]} rates
 * @param {number} from
 * @param {number} step 1 or -1
 * @param {number} level
 * @returns {number} the first low bar beyond a peak, or the last bar on that side
 */
function footOfPeak(rates, from, step, level) {
	let lastHigh = from;

	for (let i = from; i in rates && Math.abs(i - lastHigh) <= LOW_BARS; i += step) {
		if (rates[i] >= level)
			lastHigh = i;
	}
	return lastHigh + step in rates ? lastHigh + step : lastHigh;
}

/**
 * Finds the ranges in which any of the series stands far above its median, the largest first.
 * @param {Timeline} timeline
 * @param {Bar[]} bars
 * @param {Float64Array[]} allSeries
 * @returns {Columns[]}
 */
function findPeaks(timeline, bars, allSeries) {
	const { recorded } = timeline;
	const candidates = allSeries.flatMap((series) => {
		const rates = bars.map((bar) => rateIn(series, bar));
		const median = rates.toSorted((a, b) => a - b)[(rates.length - 1) >> 1];
		const highest = rates.map((rate, at) => ({ at, rise: rate - median })).sort((a, b) => b.rise - a.rise);

		return highest.slice(0, PEAKS_TRIED).filter(({ rise }) => rise > 1e-6 * median).map(({ at, rise }) => {
			// The peak is the run of columns around the bar that holds most above this level.
			const level = median + rise / 2;
			const [before, after] = [-1, 1].map((step) => bars[footOfPeak(rates, at, step, level)]);
			let best = { first: 0, end: 0, excess: 0 };

			for (let { first } = before, i = first, excess = 0; i < after.end; i++) {
				excess += series[i] - level * recorded[i];
				if (excess > best.excess)
					best = { first, end: i + 1, excess };
				if (excess <= 0)
					[first, excess] = [i + 1, 0];
			}
			const seconds = timeline.seconds(best);

			// A range that is twice as long counts as much if it is 1.4 times lower, as noise is.
			return { ...best, size: best.excess && (best.excess + (level - median) * seconds) / Math.sqrt(seconds) };
		});
	});
	/** @type {Columns[]} */
	const peaks = [];

	candidates.sort((a, b) => b.size - a.size);
	for (const { first, end, size } of candidates) {
		if (size > candidates[0].size / 4 && !peaks.some((peak) => peak.first < end && first < peak.end))
			peaks.push({ first, end });
	}
	return peaks.slice(0, MAX_PEAKS);
}
