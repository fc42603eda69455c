// Formats costs, and builds elements. Text from the profile only ever becomes a text node.
"use strict";
/* exported byId, create, createButton, onClick, setPressed, show, hashOf, amountText, rateText, sliceAmount,
   percentText, costText, noiseText, shareOf, changeOf, changeClass, weightOf, describeFrame */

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
/** The units of folded stacks with fractional counts, by the number of decimals divided by 3. */
const FRACTIONS = ["count", "thousandths", "millionths", "billionths"];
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
 * The second click of a double click is ignored, since the first has moved what was under it.
 * @param {string} className
 * @param {string} text
 * @param {() => void} action
 * @returns {HTMLButtonElement}
 */
function createButton(className, text, action) {
	const button = create("button", className, text);

	button.addEventListener("click", ({ detail }) => detail > 1 || action());
	return button;
}

/**
 * @param {string} id of a button
 * @param {() => void} action
 */
function onClick(id, action) {
	byId(id, HTMLButtonElement).addEventListener("click", action);
}

/**
 * @param {string} id of a button
 * @param {boolean} pressed
 */
function setPressed(id, pressed) {
	byId(id, HTMLButtonElement).setAttribute("aria-pressed", String(pressed));
}

/**
 * @param {string} id
 * @param {unknown} wanted
 */
function show(id, wanted) {
	byId(id, HTMLElement).hidden = !wanted;
}

/**
 * @param {string} text
 * @returns {number} of 32 bits
 */
function hashOf(text) {
	let hash = 7;

	for (let i = 0; i < text.length; i++)
		hash = Math.imul(hash ^ (hash >>> 15) ^ text.charCodeAt(i), 0x9e3779b1);
	return hash >>> 0;
}

/**
 * @param {number} value
 * @param {string} unit
 * @param {boolean} [signed]
 * @param {number} [extraDecimals] for a count
 * @returns {string}
 */
function amountText(value, unit, signed = false, extraDecimals = 0) {
	const decimals = 3 * Math.max(FRACTIONS.indexOf(unit), 0);
	const count = (Math.round(value * 10 ** extraDecimals) || 0) / 10 ** (decimals + extraDecimals);
	let text = count.toLocaleString("en", { maximumFractionDigits: decimals + extraDecimals });

	for (const steps of SCALES) {
		const given = steps.find(([name, symbol]) => unit === name || unit === symbol);

		if (!given)
			continue;
		const number = Math.round(value * given[2]);
		// From where the smaller unit would be rounded up to this one.
		const [, symbol, size] = steps.findLast((step) => Math.abs(number) >= step[2] * (1 - 5e-6)) ?? steps[0];

		text = number ? `${(number / size).toFixed(size === 1 ? 0 : 2)}${symbol}` : "0";
	}
	return signed && value > 0 && text !== "0" ? `+${text}` : text;
}

/**
 * @param {number} value per second
 * @param {string} unit
 * @param {boolean} [signed]
 * @returns {string}
 */
function rateText(value, unit, signed = false) {
	const text = amountText(value, unit, signed, 2);

	return text === "0" ? text : `${text}/s`;
}

/**
 * @param {number} value
 * @param {Slice} slice
 * @param {boolean} [signed]
 * @returns {string}
 */
function sliceAmount(value, { unit, perSecond }, signed = false) {
	return (perSecond ? rateText : amountText)(value, unit, signed);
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
 * @param {Cost} cost
 * @returns {number} what rows are sorted by
 */
function weightOf(cost) {
	return Math.abs(changeOf(cost));
}

/**
 * @param {Cost} cost
 * @returns {string} the class that has the colour of its change
 */
function changeClass(cost) {
	if (weightOf(cost) <= 1e-9 * Math.abs(cost.base))
		return "same";
	return changeOf(cost) > 0 ? "more" : "less";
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
	const { diff } = slice;
	const text = `${sliceAmount(changeOf(cost), slice, diff)} (${percentText(shareOf(cost, slice), diff)})`;

	return diff ? `${text}, ${sliceAmount(cost.base, slice)} → ${sliceAmount(cost.value, slice)}` : text;
}

/**
 * @param {Cost} cost
 * @param {Slice} slice
 * @returns {string} as "±1.50%", with a star if the change goes beyond that; "" if it is unknown
 */
function noiseText(cost, slice) {
	const noise = slice.noise?.of(cost);

	if (noise === undefined)
		return "";
	return `±${percentText(shareOf({ ...noCost(), value: noise }, slice))}${weightOf(cost) > noise ? "*" : ""}`;
}

/**
 * @param {Frame} frame
 * @returns {[string, Cost][]} its figures, with their titles
 */
function figuresOf(frame) {
	const { total, slice, depth } = frame;
	/** @type {[string, Cost][]} */
	const figures = [["total", total]];

	// The inverted graph shares out the self cost of its first row among the callers.
	if (depth && frame.inverted)
		figures[0][0] = depth === 1 ? "self" : `self of ${frame.path()[1].brief.slice(0, 40)}, from here`;
	else if (depth)
		figures.push(["self", frame.self()]);
	if (slice.waits) {
		figures.push(["running", { ...noCost(), value: total.value - total.waiting }]);
		figures.push(["waiting", { ...noCost(), value: total.waiting }]);
	}
	return figures;
}

/**
 * @param {Frame} frame
 * @returns {HTMLElement[]} the content of its tooltip
 */
function describeFrame(frame) {
	const sites = frame.sites();
	const located = sites.filter(({ site }) => site.file);
	const facts = create("dl", "");
	const origin = create("p", `origin ${frame.slice.diff ? changeClass(frame.total) : frame.kind}`);

	origin.append([frame.kind.replace("jit", "JIT"), sites[0]?.site.binary].filter(Boolean).join(" · "));
	for (const [title, cost] of figuresOf(frame))
		facts.append(create("dt", "", title), create("dd", "", costText(cost, frame.slice)));
	const noise = noiseText(frame.total, frame.slice);

	if (noise) {
		const verdict = noise.endsWith("*") ? "the change goes beyond it" : "the change may be chance";

		facts.children[1].after(create("dt", "", "noise"), create("dd", "", `${noise.replace("*", "")}: ${verdict}`));
	}
	const lines = located.slice(0, TOOLTIP_LINES).map(({ site, share }) =>
		create(
			"p",
			"line",
			create("span", "", site.line ? `${site.file}:${site.line}` : site.file),
			create("span", "", located.length > 1 ? `${Math.round(100 * share)}%` : ""),
		),
	);

	if (located.length > TOOLTIP_LINES)
		lines.push(create("p", "line", `and ${located.length - TOOLTIP_LINES} more: press L`));
	return [create("p", "name", frame.label), ...(frame.parent ? [origin] : []), facts, ...lines];
}
