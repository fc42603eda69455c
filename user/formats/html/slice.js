// The part of the profile that the reader has chosen, as a cost for each stack.
"use strict";
/* exported Slice, noCost */

/**
 * @typedef {object} Cost
 * @property {number} value
 * @property {number} base
 * @property {number} waiting a part of `value`
 * @property {number} variance of `value`, in a comparison
 * @property {number} baseVariance
 */

/** @typedef {{name: number, site: Site, self: Cost, total: Cost}} FunctionCost */
/** @typedef {{site: Site, self: Cost, total: Cost, callees: Map<number, number>}} LineCost */

/**
 * @typedef {object} Choice
 * @property {number} type
 * @property {number} process -1 for all
 * @property {string} scale see State
 * @property {{timeline: Timeline, range: Columns, base: Columns[]} | null} time
 */

/** @returns {Cost} */
function noCost() {
	return { value: 0, base: 0, waiting: 0, variance: 0, baseVariance: 0 };
}

/**
 * @param {Float64Array | undefined} numbers
 * @param {number} factor
 */
function multiply(numbers, factor) {
	if (factor !== 1)
		numbers?.forEach((number, i) => (numbers[i] = number * factor));
}

class Slice {
	/**
	 * @param {Profile} profile
	 * @param {Choice} choice
	 */
	constructor(profile, choice) {
		const { unit, waits, noise, timed } = profile.data.types[choice.type];
		const compared = Boolean(choice.time?.base.length);

		this.profile = profile;
		this.choice = choice;
		this.unit = unit;
		this.diff = profile.data.diff || compared;
		this.perSecond = compared || (choice.scale === "rate" && timed);
		this.values = this.costs(choice.type, false);
		this.bases = this.costs(choice.type, true);
		this.waits = waits < 0 || this.diff ? null : this.costs(waits, false);
		this.variances = noise && (compared ? noise !== "heap" : this.diff) ? [this.sideVariances(false), this.sideVariances(true)] : null;
		this.scales = this.factors();
		this.scales.forEach((factor, side) => {
			multiply(side ? this.bases : this.values, factor);
			multiply(this.variances?.[side], factor ** 2);
		});
		/** @type {Noise | null} */
		this.knownNoise = null;
		/** The stacks that cost anything. */
		this.stacks = new Uint32Array(this.values.length).map((_, i) => i).filter((i) => this.width(i) > 0);
		this.total = this.sum(null);
	}

	/** @returns {SampleType["whole"]} */
	get unfiltered() {
		const { type, process } = this.choice;

		return process < 0 ? this.profile.data.types[type].whole : undefined;
	}

	/** @returns {Cost} what shares are compared within, scaled as the stacks are */
	get whole() {
		const { unfiltered, scales: [own, other] } = this;

		if (!unfiltered)
			return this.total;
		return {
			value: unfiltered.value * own,
			base: unfiltered.base * other,
			waiting: 0,
			variance: unfiltered.variance * own ** 2,
			baseVariance: unfiltered.baseVariance * other ** 2,
		};
	}

	/** @returns {number[]} what the amounts of each side are multiplied by */
	factors() {
		const { scale, time } = this.choice;
		const { duration, baseDuration } = this.profile.data;

		if (time && this.perSecond) {
			return [[time.range], time.base].map(
				(ranges) => 1 / (ranges.reduce((length, range) => length + time.timeline.seconds(range), 0) || 1),
			);
		}
		if (this.perSecond)
			return [1e9 / duration, 1e9 / baseDuration];
		const { unfiltered } = this;
		const [sum, baseSum] = unfiltered
			? [unfiltered.value, unfiltered.base]
			: [this.values, this.bases].map((costs) => costs.reduce((a, b) => a + b, 0));

		return [1, scale === "normalize" && baseSum ? sum / baseSum : 1];
	}

	/**
	 * @param {number} type
	 * @param {boolean} ofBase
	 * @param {number[]} [instead] numbers to add up in place of the values, by sample and then type
	 * @returns {Float64Array} by stack
	 */
	costs(type, ofBase, instead) {
		const { starts, data: { samples, types } } = this.profile;
		const { process, time } = this.choice;
		const costs = new Float64Array(starts.length - 1);

		if (time) {
			for (const range of ofBase ? time.base : [time.range])
				time.timeline.addCosts(costs, type, process, range);
			return costs;
		}
		for (let at = 0, i = type; at < samples.length; at += SAMPLE_FIELDS + types.length, i += types.length) {
			if ((process < 0 || samples[at + 1] === process) && samples[at + 2] === Number(ofBase))
				costs[samples[at]] += instead ? instead[i] : samples[at + SAMPLE_FIELDS + type];
		}
		return costs;
	}

	/**
	 * Those of a range follow from its counts, as in analysis/weighting.c.
	 * @param {boolean} ofBase
	 * @returns {Float64Array} by stack
	 */
	sideVariances(ofBase) {
		const { types, variances } = this.profile.data;
		const { counts, noise } = types[this.choice.type];
		const values = ofBase ? this.bases : this.values;

		if (variances)
			return this.costs(this.choice.type, ofBase, variances);
		return this.costs(counts, ofBase).map((count, stack) =>
			values[stack] ** 2 / (noise === "even" ? Math.max(count, 1) : (Math.max(count, 1) + 1) / 2),
		);
	}

	/** @returns {Noise | null} */
	get noise() {
		return (this.knownNoise ??= this.variances && new Noise(this));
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
		if (this.waits)
			cost.waiting += this.waits[stack];
		if (this.variances) {
			cost.variance += this.variances[0][stack];
			cost.baseVariance += this.variances[1][stack];
		}
	}

	/**
	 * @param {Uint8Array | null} mask by stack
	 * @returns {Cost}
	 */
	sum(mask) {
		const cost = noCost();

		for (const stack of this.stacks) {
			if (!mask || mask[stack])
				this.add(cost, stack);
		}
		return cost;
	}

	/**
	 * Recursion counts once.
	 * @param {Iterable<number>} stacks
	 * @returns {FunctionCost[]}
	 */
	functions(stacks) {
		const { starts, calls, names, data } = this.profile;
		/** @type {(FunctionCost | undefined)[]} */
		const byName = new Array(data.strings.length).fill(undefined);
		const lastStack = new Int32Array(data.strings.length).fill(-1);

		for (const stack of stacks) {
			for (let at = starts[stack]; at < starts[stack + 1]; at++) {
				const name = names[calls[at]];
				const row = (byName[name] ??= { name, site: this.profile.site(calls[at]), self: noCost(), total: noCost() });

				if (lastStack[name] !== stack)
					this.add(row.total, stack);
				lastStack[name] = stack;
				if (at + 1 === starts[stack + 1])
					this.add(row.self, stack);
			}
		}
		return byName.filter((row) => row !== undefined);
	}

	/**
	 * The lines of one function. A line that a stack passes twice counts once.
	 * @param {number} name
	 * @param {number[]} stacks
	 * @returns {LineCost[]}
	 */
	lines(name, stacks) {
		const { starts, calls, names } = this.profile;
		/** @type {Map<string, LineCost & {lastStack: number}>} */
		const byPlace = new Map();

		for (const stack of stacks) {
			for (let at = starts[stack]; at < starts[stack + 1]; at++) {
				if (names[calls[at]] !== name)
					continue;
				const site = this.profile.site(calls[at]);
				const place = site.line ? `${site.file}:${site.line}` : "";
				const line = byPlace.get(place) ?? { site, self: noCost(), total: noCost(), callees: new Map(), lastStack: -1 };
				const callee = names[calls[at + 1]];

				byPlace.set(place, line);
				if (line.lastStack !== stack)
					this.add(line.total, stack);
				line.lastStack = stack;
				if (at + 1 === starts[stack + 1])
					this.add(line.self, stack);
				else
					line.callees.set(callee, (line.callees.get(callee) ?? 0) + this.width(stack));
			}
		}
		return [...byPlace.values()];
	}
}
