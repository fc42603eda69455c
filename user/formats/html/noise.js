// How large a change can be by chance alone. The bound is that of analysis/noise.c, which explains it.
"use strict";
/* exported Noise */

const FALSE_ALARMS = 0.005;
const FEWEST_SAMPLES = 8;

/**
 * @param {number} deviations 2 or more
 * @returns {number} the chance that a normal variable is further than that from its mean
 */
function chanceBeyond(deviations) {
	// Laplace's continued fraction.
	let fraction = deviations;

	for (let term = 60; term > 0; term--)
		fraction = deviations + term / fraction;
	return (Math.sqrt(2 / Math.PI) * Math.exp(-(deviations ** 2) / 2)) / fraction;
}

/**
 * @param {Cost} cost
 * @returns {boolean} whether it has enough samples to go beyond its noise
 */
function isTry({ value, variance, base, baseVariance }) {
	return (variance && value ** 2 / variance) + (baseVariance && base ** 2 / baseVariance) >= FEWEST_SAMPLES - 1e-6;
}

/**
 * What one side has measured: an amount or a share, what one of its samples adds to that, and what
 * one sample of the rest does.
 * @typedef {{value: number, step: number, otherStep: number}} Estimate
 */

/**
 * @param {Cost} cost
 * @returns {number[]} what a sample weighs on each side, or 0
 */
function meanWeights({ value, variance, base, baseVariance }) {
	return [value && variance / Math.abs(value), base && baseVariance / Math.abs(base)];
}

class Noise {
	/** @param {Slice} slice */
	constructor(slice) {
		let tries = 0;
		let low = 0;

		for (const { self, total } of slice.functions(slice.stacks)) {
			tries += Number(isTry(total));
			tries += Number((self.value !== total.value || self.base !== total.base) && isTry(self));
		}
		this.slice = slice;
		this.ofShares = slice.choice.scale === "normalize" && slice.whole.value !== 0 && slice.whole.base !== 0;
		/** How many standard deviations a change must exceed. */
		this.deviations = 10;
		while (this.deviations - low > 1e-4) {
			/** @type {number} */
			const middle = (low + this.deviations) / 2;

			if (chanceBeyond(middle) > FALSE_ALARMS / Math.max(tries, 1))
				low = middle;
			else
				this.deviations = middle;
		}
	}

	/**
	 * @param {Cost} part
	 * @param {number} side 1 for the base
	 * @returns {number} what one sample of the part weighs there
	 */
	weight(part, side) {
		const { scales, whole, profile, choice } = this.slice;
		const weights = meanWeights(part);
		const isUneven = profile.data.types[choice.type].noise === "uneven";
		const hint = isUneven ? (weights[1 - side] / scales[1 - side]) * scales[side] : 0;

		return Math.max(weights[side], hint) || meanWeights(whole)[side];
	}

	/**
	 * @param {Cost} cost
	 * @returns {Estimate[]} of both sides
	 */
	estimates(cost) {
		const { whole } = this.slice;
		const unit = this.ofShares ? Math.abs(whole.value) : 1;
		const rest = noCost();

		// What rounding leaves of nothing must not be divided by.
		for (const key of /** @type {const} */ (["value", "variance", "base", "baseVariance"]))
			rest[key] = Math.abs(whole[key] - cost[key]) > 1e-9 * Math.abs(whole[key]) ? whole[key] - cost[key] : 0;
		return [cost.value, cost.base].map((amount, side) => ({
			value: Math.abs(amount) / unit,
			step: this.weight(cost, side) / unit,
			otherStep: this.weight(rest, side) / unit,
		}));
	}

	/**
	 * @param {Estimate} estimate
	 * @param {number} truth
	 * @returns {number} its variance if that is its true value
	 */
	varianceAt({ step, otherStep }, truth) {
		/** @type {(amount: number, weight: number) => number} */
		const ofSum = (amount, weight) => weight * (Math.abs(amount) + (weight * this.deviations ** 2) / 4);

		if (!this.ofShares)
			return ofSum(truth, step);
		return (1 - truth) ** 2 * ofSum(truth, step) + truth ** 2 * ofSum(1 - truth, otherStep);
	}

	/**
	 * @param {Cost} cost
	 * @returns {number} in the unit of its change
	 */
	of(cost) {
		const [one, other] = this.estimates(cost);
		const common = (one.value * other.step + other.value * one.step) / (one.step + other.step || 1);
		const apart = this.varianceAt(one, one.value) + this.varianceAt(other, other.value);
		const alike = this.varianceAt(one, common) + this.varianceAt(other, common);
		const unit = this.ofShares ? Math.abs(this.slice.whole.value) : 1;

		return this.deviations * Math.sqrt(Math.max(apart, alike)) * unit;
	}
}
