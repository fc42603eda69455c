// All that the reader has chosen is in the address, after the "#". So a reload, a link and the
// browser's history restore it, and the controls only ever show it.
"use strict";
/* exported Address */

/** Browsers refuse a page that rewrites its address too often. */
const REWRITE_PAUSE_MS = 100;

/**
 * @typedef {object} State
 * @property {string} view
 * @property {string} frames
 * @property {string} type the name of a sample type
 * @property {string} process its name, or "" for all
 * @property {string} scale of the base: "none", "normalize" or "rate"
 * @property {string} range seconds from the start, as in "1.5-2"
 * @property {string} base the range to compare with, or "rest"
 * @property {string} span the range that the strip is enlarged to
 * @property {string} search
 * @property {string} pattern "1" if the search is a regular expression
 * @property {string} zoom a trail from the outermost caller; see Frame.trail()
 * @property {string} leaf the same in the inverted graph
 * @property {string} lines the function whose lines are shown
 * @property {string} sort a column of the table, with "-" before it if reversed
 * @property {string} theme "light", "dark", or "" for that of the system
 */

class Address {
	/**
	 * @param {State} defaults
	 * @param {Partial<Record<keyof State, string[]>>} choices for the keys that take no free text
	 * @param {() => void} onChange
	 */
	constructor(defaults, choices, onChange) {
		this.defaults = defaults;
		this.choices = choices;
		this.onChange = onChange;
		this.keys = /** @type {(keyof State)[]} */ (Object.keys(defaults));
		this.state = this.read();
		this.gesture = "";
		this.pause = 0;
		this.unwritten = false;
		addEventListener("popstate", () => {
			this.gesture = "";
			this.unwritten = false;
			this.state = this.read();
			onChange();
		});
		// Browsers put back what the controls held when the page was left.
		addEventListener("pageshow", onChange);
	}

	/** @returns {State} without what makes no sense here, such as a link to another profile has */
	read() {
		const given = new URLSearchParams(location.hash.slice(1));
		const state = { ...this.defaults };

		for (const key of this.keys) {
			const value = given.get(key);

			if (value !== null && (this.choices[key]?.includes(value) ?? true))
				state[key] = value;
		}
		return state;
	}

	/**
	 * @param {Partial<State>} changes
	 * @param {string} [gesture] changes in a row with the same gesture, such as the letters of one
	 *   search, are one step of the history
	 */
	change(changes, gesture = "") {
		const state = { ...this.state, ...changes };

		if (this.keys.every((key) => state[key] === this.state[key]))
			return;
		if (gesture && gesture === this.gesture) {
			this.state = state;
			this.unwritten = true;
			if (!this.pause)
				this.rewrite();
		} else {
			this.rewrite();
			this.state = state;
			this.store("pushState");
		}
		this.gesture = gesture;
		this.onChange();
	}

	rewrite() {
		clearTimeout(this.pause);
		this.pause = 0;
		if (!this.unwritten)
			return;
		this.unwritten = false;
		this.store("replaceState");
		this.pause = setTimeout(() => this.rewrite(), REWRITE_PAUSE_MS);
	}

	/** @param {"pushState" | "replaceState"} method */
	store(method) {
		const { state, defaults } = this;
		const changed = this.keys.filter((key) => state[key] !== defaults[key]);

		try {
			history[method](null, "", `#${new URLSearchParams(changed.map((key) => [key, state[key]]))}`);
		} catch {
			// A sandboxed frame has no address to write to. The page works without one.
		}
	}
}
