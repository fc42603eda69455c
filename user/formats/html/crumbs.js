// The path to the zoomed frame, above the graph and the table.
"use strict";
/* exported showCrumbs */

/** The room that a crumb should have, in pixels. */
const CRUMB_WIDTH = 140;
const MIN_CRUMBS = 3;

/**
 * @param {Frame} zoomed
 * @param {string} hint
 * @param {(frame: Frame) => void} onChoose
 * @param {boolean} [unfolded]
 */
function showCrumbs(zoomed, hint, onChoose, unfolded = false) {
	const nav = byId("crumbs", HTMLElement);
	const path = zoomed.path();
	const room = Math.max(MIN_CRUMBS, Math.floor(innerWidth / CRUMB_WIDTH));
	const skipped = unfolded || path.length <= room + 1 ? 0 : path.length - room;
	/** @type {HTMLElement[]} */
	const crumbs = [path[0], ...path.slice(1 + skipped)].map((frame) => {
		const button = createButton("", frame.brief, () => onChoose(frame));

		button.title = frame.label;
		return button;
	});

	crumbs[crumbs.length - 1].setAttribute("aria-current", "location");
	if (skipped) {
		crumbs.splice(1, 0, createButton("folded", `${skipped} more`, () => {
			showCrumbs(zoomed, hint, onChoose, true);
			nav.querySelectorAll("button")[1].focus();
		}));
	}
	nav.classList.toggle("unfolded", unfolded);
	nav.classList.toggle("inverted", zoomed.inverted);
	nav.replaceChildren(...crumbs, ...(hint ? [create("span", "hint", hint)] : []));
}
