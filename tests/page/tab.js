// One tab of Chromium or Firefox, with the same methods for both. $BROWSER_NAME chooses.
"use strict";
const assert = require("node:assert/strict");
const { after, before, describe, it } = require("node:test");
const { setTimeout: pause } = require("node:timers/promises");
const { pathToFileURL } = require("node:url");
const { isDeepStrictEqual } = require("node:util");
const { launch } = require("./browser.js");
const { Firefox } = require("./firefox.js");

const ROW_HEIGHT = 20;
const PATIENCE_MS = 60000;

class Chromium {
	static async launch() {
		const chromium = new Chromium();

		chromium.browser = await launch();
		chromium.page = await chromium.browser.newPage({ hasTouch: true });
		chromium.tools = await chromium.page.context().newCDPSession(chromium.page);
		return chromium;
	}

	close() {
		return this.browser.close();
	}

	goto(url) {
		return this.page.goto(url);
	}

	reload() {
		return this.page.reload();
	}

	back() {
		return this.page.goBack();
	}

	run(script, argument) {
		return this.page.evaluate(script, argument);
	}

	resize(width, height) {
		return this.page.setViewportSize({ width, height });
	}

	async stroke(pointerType, points) {
		const { mouse, touchscreen } = this.page;

		if (pointerType === "touch" && points.length === 1)
			return touchscreen.tap(points[0].x, points[0].y);
		if (pointerType === "touch") {
			const events = points.map((point, i) => ({ type: i ? "touchMove" : "touchStart", touchPoints: [point] }));

			events.push({ type: "touchEnd", touchPoints: [] });
			// All at once: if a slow answer held up the first move, that would be a long press.
			return Promise.all(events.map((event) => this.tools.send("Input.dispatchTouchEvent", event)));
		}
		for (const [i, point] of points.entries())
			await mouse.move(point.x, point.y).then(() => i || mouse.down());
		return mouse.up();
	}

	key(chord) {
		return this.page.keyboard.press(chord);
	}
}

class Tab {
	constructor(driver) {
		this.driver = driver;
	}

	run(script, argument) {
		return this.driver.run(script, argument);
	}

	async open(path, hash = "") {
		await this.driver.goto("about:blank");
		await this.driver.goto(pathToFileURL(path).href + hash);
		await this.settle();
	}

	async reload() {
		await this.checkErrors();
		await this.driver.reload();
		await this.settle();
	}

	/** Waits until the page is drawn, and keeps its errors from then on. */
	settle() {
		return this.run(() => {
			window.onerror = (message) => void (document.body.dataset.error = message);
			return new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done())));
		});
	}

	async checkErrors() {
		assert.equal(await this.run(() => document.body.dataset.error ?? ""), "");
	}

	async resize(width, height) {
		await this.driver.resize(width, height);
		await this.becomes(() => this.run(() => [window.innerWidth, window.innerHeight]), [width, height]);
		await this.settle();
	}

	/** Moves through the history. */
	go(steps) {
		return this.run((delta) => new Promise((done) => {
			window.addEventListener("popstate", () => done(), { once: true });
			history.go(delta);
		}), steps);
	}

	async becomes(read, expected) {
		const deadline = Date.now() + PATIENCE_MS;

		while (!isDeepStrictEqual(await read(), expected) && Date.now() < deadline)
			await pause(20);
		assert.deepEqual(await read(), expected);
	}

	texts(selector) {
		return this.run((wanted) => [...document.querySelectorAll(wanted)].map((node) => node.textContent), selector);
	}

	async text(selector) {
		return (await this.texts(selector))[0];
	}

	async crumbs() {
		return (await this.texts("#crumbs button")).join(";");
	}

	/** The place of an element, which is scrolled into view. */
	box(selector) {
		return this.run((wanted) => {
			const node = document.querySelector(wanted);

			if (node.tagName !== "CANVAS")
				node.scrollIntoView({ block: "nearest" });
			const { x, y, width, height } = node.getBoundingClientRect();

			return { x, y, width, height };
		}, selector);
	}

	async click(selector) {
		const { x, y, width, height } = await this.box(selector);

		await this.driver.stroke("mouse", [{ x: x + width / 2, y: y + height / 2 }]);
	}

	/** Clicks in a row of the graph, at a share of its width. */
	async clickFrame(row, share, pointerType = "mouse") {
		await this.settle();
		const { x, y, width } = await this.box("#canvas");

		await this.driver.stroke(pointerType, [{ x: x + width * share, y: y + (row + 0.5) * ROW_HEIGHT }]);
	}

	/** Drags on the strip, from one share of its width to another. */
	async drag(from, to, pointerType = "mouse") {
		await this.settle();
		const { x, y, width } = await this.box("#strip-canvas");

		await this.driver.stroke(pointerType, [from, (from + to) / 2, to].map((share) => ({ x: x + width * share, y: y + 20 })));
	}

	async press(...chords) {
		for (const chord of chords)
			await this.driver.key(chord);
	}

	/** Gives a control a value, as if the reader had. */
	set(selector, value) {
		return this.run(([wanted, text]) => {
			const control = document.querySelector(wanted);

			control.value = text;
			for (const type of ["input", "change"])
				control.dispatchEvent(new window.Event(type));
		}, [selector, value]);
	}
}

/** `declare` gets a function that adds a test: its title, its page, and what to do there. */
function inBrowser(title, declare) {
	const name = process.env.BROWSER_NAME ?? "chromium";
	let tab;

	describe(`${title}, in ${name}`, () => {
		before(async () => {
			tab = new Tab(await { chromium: Chromium, firefox: Firefox }[name].launch());
		});
		after(() => tab.driver.close());
		declare((what, path, use) => it(what, async () => {
			await tab.driver.goto("about:blank");
			await tab.resize(1032, 700);
			await tab.open(path);
			await use(tab);
			await tab.checkErrors();
		}));
	});
}

module.exports = { inBrowser };
