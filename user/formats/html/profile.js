// The profile in the page, and the part of it that the reader has chosen.
"use strict";
/* exported Profile, Slice */

const KINDS = ["native", "kernel", "jit", "inlined", "marker"];
const SITE_FIELDS = 5;
const SAMPLE_FIELDS = 3;
const PACKED_BASE = 31;
const PACKED_DIGIT = "=".charCodeAt(0);
const PACKED_LAST_DIGIT = "]".charCodeAt(0);
/** As sets of letters these would match nearly every name. */
const MARKERS = /(?<!\\)\[(lost|truncated|no stack|unknown)\]/gi;

/**
 * @typedef {object} SampleType
 * @property {string} name
 * @property {string} unit
 * @property {string} summary
 * @property {string} [baseSummary]
 * @property {number} sum before any filter
 * @property {number} baseSum
 */

/**
 * What html.c writes.
 * @typedef {object} PageData
 * @property {string} title
 * @property {number} time in milliseconds, or 0
 * @property {boolean} diff
 * @property {boolean} normalize
 * @property {boolean} filtered
 * @property {SampleType[]} types
 * @property {number} firstType
 * @property {string[]} processes
 * @property {string[]} strings
 * @property {Record<number, string | undefined>} briefs shorter forms of some strings
 * @property {number[]} sites for each: name, kind, binary, file, line
 * @property {string} stacks packed numbers; for each, root first: how many sites it shares with the
 *   stack before it, how many more it has, and those
 * @property {number[]} samples for each: stack, process, 1 if of the base, a value for each type
 */

/** @typedef {{name: number, kind: string, binary: string, file: string, line: number}} Site */
/** @typedef {{value: number, base: number}} Cost */
/** @typedef {{name: number, site: Site, self: Cost, total: Cost}} FunctionCost */

/**
 * @param {string} text numbers from their lowest digit on; the highest has characters of its own
 * @returns {Uint32Array}
 */
function unpack(text) {
	const numbers = new Uint32Array(text.length);
	let count = 0;

	for (let at = 0, weight = 1; at < text.length; at++) {
		const code = text.charCodeAt(at);

		if (code < PACKED_LAST_DIGIT) {
			numbers[count] += (code - PACKED_DIGIT) * weight;
			weight *= PACKED_BASE;
		} else {
			numbers[count++] += (code - PACKED_LAST_DIGIT) * weight;
			weight = 1;
		}
	}
	return numbers.subarray(0, count);
}

class Profile {
	/** @param {PageData} data */
	constructor(data) {
		const { sites } = data;
		const stacks = unpack(data.stacks);
		const starts = [0];

		for (let at = 0; at < stacks.length; at += 2 + stacks[at + 1])
			starts.push(starts[starts.length - 1] + stacks[at] + stacks[at + 1]);
		this.data = data;
		/** Where each stack starts in `calls`. */
		this.starts = Uint32Array.from(starts);
		/** The sites of all stacks, root first. */
		this.calls = new Uint32Array(starts[starts.length - 1]);
		for (let at = 0, stack = 0; at < stacks.length; stack++) {
			let to = starts[stack];

			for (let shared = stacks[at++], i = 0; i < shared; i++)
				this.calls[to++] = this.calls[starts[stack - 1] + i];
			for (let more = stacks[at++]; more > 0; more--)
				this.calls[to++] = stacks[at++];
		}
		/** The name of each site. */
		this.names = new Uint32Array(sites.length / SITE_FIELDS).map(
			(_, site) => sites[site * SITE_FIELDS],
		);
	}

	/**
	 * @param {number} id
	 * @returns {Site}
	 */
	site(id) {
		const { sites, strings } = this.data;
		const [name, kind, binary, file, line] = sites.slice(id * SITE_FIELDS, (id + 1) * SITE_FIELDS);

		return { name, kind: KINDS[kind], binary: strings[binary], file: strings[file], line };
	}

	/**
	 * @param {number} id
	 * @returns {string}
	 */
	siteKind(id) {
		return KINDS[this.data.sites[id * SITE_FIELDS + 1]];
	}

	/**
	 * Marks the strings that hold the text or match it as a regular expression, in any case.
	 * @param {string} text
	 * @returns {Uint8Array}
	 */
	search(text) {
		const { strings } = this.data;
		const lower = text.toLowerCase();
		const literal = Uint8Array.from(strings, (s) => Number(s.toLowerCase().includes(lower)));

		// "[lost]" and "operator()" are meant as they stand.
		if (/[[(]/.test(text) && this.names.some((name) => literal[name]))
			return literal;
		try {
			const pattern = new RegExp(text.replace(MARKERS, "\\$&"), "i");

			return literal.map((found, id) => found || Number(pattern.test(strings[id])));
		} catch {
			return literal;
		}
	}

	/**
	 * The size of each process in one type.
	 * @param {number} type
	 * @returns {number[]}
	 */
	processSizes(type) {
		const { samples, types, processes } = this.data;
		const sizes = processes.map(() => 0);

		for (let at = 0; at < samples.length; at += SAMPLE_FIELDS + types.length)
			sizes[samples[at + 1]] += Math.abs(samples[at + SAMPLE_FIELDS + type]);
		return sizes;
	}
}

/** The cost of each stack in one sample type, for one process or all. */
class Slice {
	/**
	 * @param {Profile} profile
	 * @param {number} type
	 * @param {number} process -1 for all
	 * @param {boolean} normalize
	 */
	constructor(profile, type, process, normalize) {
		const { samples, types } = profile.data;
		const { sum, baseSum } = types[type];
		const scale = normalize && baseSum ? sum / baseSum : 1;
		const count = profile.starts.length - 1;

		this.profile = profile;
		this.unit = types[type].unit;
		this.diff = profile.data.diff;
		this.values = new Float64Array(count);
		this.bases = new Float64Array(count);
		/** @type {Cost} */
		this.total = { value: 0, base: 0 };
		for (let at = 0; at < samples.length; at += SAMPLE_FIELDS + types.length) {
			const value = samples[at + SAMPLE_FIELDS + type];

			if (process >= 0 && samples[at + 1] !== process)
				continue;
			if (samples[at + 2])
				this.bases[samples[at]] += value * scale;
			else
				this.values[samples[at]] += value;
		}
		/** The stacks that cost anything. */
		this.stacks = new Uint32Array(count).map((_, i) => i).filter((i) => this.width(i) > 0);
		for (const stack of this.stacks)
			this.add(this.total, stack);
	}

	/**
	 * In a comparison both sides take room, so that code which is gone can still be seen.
	 * @param {number} stack
	 * @returns {number}
	 */
	width(stack) {
		return Math.abs(this.values[stack]) + Math.abs(this.bases[stack]);
	}

	/**
	 * @param {Cost} cost
	 * @param {number} stack
	 */
	add(cost, stack) {
		cost.value += this.values[stack];
		cost.base += this.bases[stack];
	}

	/**
	 * The cost of the stacks that hold a marked name. Each counts once.
	 * @param {Uint8Array} marked
	 * @returns {Cost}
	 */
	matched(marked) {
		const { starts, calls, names } = this.profile;
		const cost = { value: 0, base: 0 };

		for (const stack of this.stacks) {
			let at = starts[stack];

			while (at < starts[stack + 1] && !marked[names[calls[at]]])
				at++;
			if (at < starts[stack + 1])
				this.add(cost, stack);
		}
		return cost;
	}

	/**
	 * Recursion counts once.
	 * @returns {FunctionCost[]}
	 */
	functions() {
		const { starts, calls, names, data } = this.profile;
		/** @type {(FunctionCost | undefined)[]} */
		const byName = new Array(data.strings.length).fill(undefined);
		const lastStack = new Int32Array(data.strings.length).fill(-1);

		for (const stack of this.stacks) {
			for (let at = starts[stack]; at < starts[stack + 1]; at++) {
				const name = names[calls[at]];
				const row = (byName[name] ??= {
					name,
					site: this.profile.site(calls[at]),
					self: { value: 0, base: 0 },
					total: { value: 0, base: 0 },
				});

				if (lastStack[name] !== stack)
					this.add(row.total, stack);
				lastStack[name] = stack;
				if (at + 1 === starts[stack + 1])
					this.add(row.self, stack);
			}
		}
		return byName.filter((row) => row !== undefined);
	}
}
