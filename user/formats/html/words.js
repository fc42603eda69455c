// Costs as words, and words as elements. Text from the profile only ever becomes a text node.
"use strict";
/* exported byId, create, amountText, percentText, costText, shareOf, changeOf, describeFrame */

/** @type {[unit: string, symbol: string, size: number][][]} */
const SCALES = [
	[
		["nanoseconds", "ns", 1],
		["microseconds", "µs", 1e3],
		["milliseconds", "ms", 1e6],
		["seconds", "s", 1e9],
	],
	[
		["bytes", "B", 1],
		["kilobytes", "KiB", 2 ** 10],
		["megabytes", "MiB", 2 ** 20],
		["gigabytes", "GiB", 2 ** 30],
		["terabytes", "TiB", 2 ** 40],
	],
];
const TOOLTIP_LINES = 4;

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function byId(id, type) {
	const element = document.getElementById(id);

	if (!(element instanceof type))
		throw new Error(`the page has no ${type.name} #${id}`);
	return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {(string | Node)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
function create(tag, className, ...children) {
	const element = document.createElement(tag);

	element.className = className;
	element.append(...children);
	return element;
}

/**
 * @param {number} value
 * @param {string} unit
 * @param {boolean} [signed]
 * @returns {string}
 */
function amountText(value, unit, signed = false) {
	const sign = signed && Math.round(value) > 0 ? "+" : "";

	for (const steps of SCALES) {
		const given = steps.find(([name, symbol]) => unit === name || unit === symbol);

		if (!given || !Math.round(value))
			continue;
		const number = value * given[2];
		const [, symbol, size] = steps.findLast((step) => Math.abs(number) >= step[2]) ?? steps[0];

		return `${sign}${(number / size).toFixed(size === 1 ? 0 : 2)}${symbol}`;
	}
	return sign + (Math.round(value) || 0).toLocaleString("en");
}

/**
 * @param {number} share
 * @param {boolean} [signed]
 * @returns {string}
 */
function percentText(share, signed = false) {
	const text = (100 * share).toFixed(2);

	return Number(text) ? `${signed && share > 0 ? "+" : ""}${text}%` : "0.00%";
}

/**
 * The cost itself or, in a comparison, its change.
 * @param {Cost} cost
 * @returns {number}
 */
function changeOf(cost) {
	return cost.value - cost.base;
}

/**
 * Changes are shares of the base, as in "5% slower".
 * @param {Cost} cost
 * @param {Slice} slice
 * @returns {number}
 */
function shareOf(cost, slice) {
	return changeOf(cost) / (Math.abs(slice.total.base || slice.total.value) || 1);
}

/**
 * @param {Cost} cost
 * @param {Slice} slice
 * @returns {string}
 */
function costText(cost, slice) {
	const { unit, diff } = slice;
	const text = `${amountText(changeOf(cost), unit, diff)} (${percentText(shareOf(cost, slice), diff)})`;

	return diff ? `${text}, ${amountText(cost.base, unit)} → ${amountText(cost.value, unit)}` : text;
}

/**
 * @param {Frame} frame
 * @returns {HTMLElement[]} the content of its tooltip
 */
function describeFrame(frame) {
	const sites = frame.sites();
	const located = sites.filter(({ site }) => site.file);
	const facts = create("dl", "");
	const origin = create("p", `origin ${frame.kind}`);

	origin.append([frame.kind.replace("jit", "JIT"), sites[0]?.site.binary].filter(Boolean).join(" · "));
	facts.append(create("dt", "", "total"), create("dd", "", costText(frame.total, frame.slice)));
	if (frame.parent && !frame.inverted)
		facts.append(create("dt", "", "self"), create("dd", "", costText(frame.self(), frame.slice)));
	const lines = located.slice(0, TOOLTIP_LINES).map(({ site, share }) =>
		create(
			"p",
			"line",
			create("span", "", site.line ? `${site.file}:${site.line}` : site.file),
			create("span", "", located.length > 1 ? `${Math.round(100 * share)}%` : ""),
		),
	);

	if (located.length > TOOLTIP_LINES)
		lines.push(create("p", "line", `and ${located.length - TOOLTIP_LINES} more`));
	return [create("p", "name", frame.label), ...(frame.parent ? [origin] : []), facts, ...lines];
}
