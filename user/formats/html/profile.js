// The profile in the page.
"use strict";
/* exported Profile, unpack, SAMPLE_FIELDS */

const KINDS = ["native", "kernel", "jit", "inlined", "marker", "script"];
const FRAME_VIEWS = ["all", "script", "native"];
const NO_STACK_SITE = 0;
const SITE_FIELDS = 5;
const SAMPLE_FIELDS = 3;
const PACKED_BASE = 31;
const PACKED_DIGIT = "=".charCodeAt(0);
const PACKED_LAST_DIGIT = "]".charCodeAt(0);

/**
 * @typedef {object} SampleType
 * @property {string} name
 * @property {string} unit
 * @property {string} summary
 * @property {string} [baseSummary]
 * @property {number} sum before any filter
 * @property {Omit<Cost, "waiting">} [whole] in a filtered difference, what shares are compared within
 * @property {string} noise how its samples weigh: "even", "uneven" or "heap"; "" if that is unknown
 * @property {number} counts the type that counts its samples, or -1
 * @property {number} waits for wall-clock time, the type that holds its waits; or -1
 * @property {boolean} timed whether it adds up over time
 */

/**
 * What html.c writes.
 * @typedef {object} PageData
 * @property {string} title
 * @property {number} time in milliseconds, or 0
 * @property {number} baseTime
 * @property {boolean} diff
 * @property {string} scale of the base, to open with; see State
 * @property {number} duration in nanoseconds, or 0; only in a difference, as are the others of the base
 * @property {number} baseDuration
 * @property {boolean} filtered
 * @property {string} [frames] the view to open on, if there are script frames
 * @property {SampleType[]} types
 * @property {number} firstType
 * @property {HeapSeries} [heap]
 * @property {TimelineData} [timeline]
 * @property {string[]} processes
 * @property {string[]} strings
 * @property {Record<number, string | undefined>} briefs shorter forms of some strings
 * @property {number[]} sites for each: name, kind, binary, file, line
 * @property {string} stacks packed numbers; for each, root first: how many sites it shares with the
 *   stack before it, how many more it has, and those. With script frames each is three times its
 *   site, plus the index in FRAME_VIEWS of the view that leaves it out, or 0
 * @property {number[]} samples for each: stack, process, 1 if of the base, a value for each type
 * @property {number[]} [variances] in a difference, one for each of those values
 */

/** @typedef {{name: number, kind: string, binary: string, file: string, line: number}} Site */
/** @typedef {{step: number, bytes: number[]}} HeapSeries the most bytes in use in each step of nanoseconds */

/**
 * @template {Uint32Array | Float64Array} T
 * @param {string} text numbers from their lowest digit on; the highest has characters of its own
 * @param {T} numbers zeroes, and enough of them
 * @returns {T}
 */
function unpack(text, numbers) {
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
	return /** @type {T} */ (numbers.subarray(0, count));
}

class Profile {
	/**
	 * @param {PageData} data
	 * @param {string} frames one of FRAME_VIEWS
	 */
	constructor(data, frames) {
		const { sites } = data;
		const stacks = unpack(data.stacks, new Uint32Array(data.stacks.length));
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
		if (data.frames)
			this.applyView(FRAME_VIEWS.indexOf(frames));
		/** The name of each site. */
		this.names = new Uint32Array(sites.length / SITE_FIELDS).map(
			(_, site) => sites[site * SITE_FIELDS],
		);
		this.hasLines = this.names.some((_, site) => sites[(site + 1) * SITE_FIELDS - 1]);
	}

	/**
	 * Turns the steps of all stacks into sites, without those that a view leaves out.
	 * @param {number} view
	 */
	applyView(view) {
		const { starts, calls } = this;
		let to = 0;

		for (let stack = 0, at = 0; stack + 1 < starts.length; stack++) {
			for (starts[stack] = to; at < starts[stack + 1]; at++) {
				if (!view || calls[at] % FRAME_VIEWS.length !== view)
					calls[to++] = Math.floor(calls[at] / FRAME_VIEWS.length);
			}
			if (to === starts[stack])
				calls[to++] = NO_STACK_SITE;
		}
		starts[starts.length - 1] = to;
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
	 * @param {Uint8Array} marked by name
	 * @returns {Uint8Array} 1 for each stack that holds such a name
	 */
	stacksWith(marked) {
		const { starts, calls, names } = this;

		return new Uint8Array(starts.length - 1).map((_, stack) => {
			let at = starts[stack];

			while (at < starts[stack + 1] && !marked[names[calls[at]]])
				at++;
			return Number(at < starts[stack + 1]);
		});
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
