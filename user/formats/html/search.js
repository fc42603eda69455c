// Finds the names that match a search. A regular expression can take for ever, and only a worker
// can be stopped, so patterns run in one.
"use strict";
/* exported Search */

const PATTERN_SECONDS = 3;
/** A regular expression would take these as sets of letters, and match nearly every name. */
const MARKERS = /(?<!\\)\[(lost|truncated|no stack|unknown)\]/gi;

/** The worker's whole program. It gets the strings once, and then one pattern at a time. */
function matchPatterns() {
	/** @type {string[]} */
	let strings = [];

	self.onmessage = ({ data }) => {
		if (Array.isArray(data)) {
			strings = data;
			return;
		}
		self.postMessage(null);
		self.postMessage(Uint8Array.from(strings, (text) => Number(data.test(text))));
	};
}

class Search {
	/**
	 * @param {string[]} strings
	 * @param {() => void} onAnswer called when the result of a pattern has come
	 */
	constructor(strings, onAnswer) {
		this.strings = strings;
		this.onAnswer = onAnswer;
		/** @type {Uint8Array | null} 1 for each string that matches */
		this.marked = null;
		/** Why there is no result. */
		this.problem = "";
		this.busy = false;
		/** @type {Worker | null} */
		this.worker = null;
		this.program = "";
		this.deadline = 0;
	}

	/**
	 * Text matches any part of a name, in any case. In double quotes it is a whole name.
	 * @param {string} text
	 * @param {boolean} isPattern
	 */
	start(text, isPattern) {
		const whole = /^"(.+)"$/.exec(text)?.[1];
		const lower = text.toLowerCase();

		if (this.busy)
			this.stopWorker();
		this.problem = "";
		if (!text)
			this.marked = null;
		else if (isPattern)
			this.startPattern(text);
		else
			this.marked = Uint8Array.from(this.strings, (s) => Number(whole ? s === whole : s.toLowerCase().includes(lower)));
	}

	/** @param {string} text */
	startPattern(text) {
		let pattern;

		try {
			pattern = new RegExp(text.replace(MARKERS, "\\$&"), "i");
		} catch (error) {
			this.fail(`Bad pattern: ${String(error).split(": ").at(-1)?.toLowerCase()}`);
			return;
		}
		this.busy = true;
		(this.worker ??= this.newWorker()).postMessage(pattern);
	}

	/** @returns {Worker} */
	newWorker() {
		this.program ||= URL.createObjectURL(new Blob([`(${matchPatterns})()`], { type: "text/javascript" }));
		const worker = new Worker(this.program);
		/** @param {string} problem */
		const giveUp = (problem) => {
			this.stopWorker();
			this.fail(problem);
			this.onAnswer();
		};

		worker.onerror = (event) => {
			event.preventDefault();
			giveUp("The browser cannot run this pattern; search for plain text");
		};
		worker.onmessage = ({ data }) => {
			clearTimeout(this.deadline);
			if (data) {
				this.marked = data;
				this.busy = false;
				this.onAnswer();
			} else {
				const problem = `Stopped after ${PATTERN_SECONDS} s: avoid a repeat within a repeat, as in (a+)+`;

				this.deadline = setTimeout(() => giveUp(problem), 1000 * PATTERN_SECONDS);
			}
		};
		worker.postMessage(this.strings);
		return worker;
	}

	stopWorker() {
		if (this.worker) {
			this.worker.onmessage = this.worker.onerror = null;
			this.worker.terminate();
		}
		clearTimeout(this.deadline);
		this.worker = null;
		this.busy = false;
	}

	/** @param {string} problem */
	fail(problem) {
		this.marked = null;
		this.problem = problem;
	}
}
