// What browsers may do differently: history, focus, touch, workers and layout. Uses the pages that
// page.bats has left in the working folder.
"use strict";
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { inBrowser } = require("./tab.js");

/** What the controls say, and what is shown. */
const snapshot = (tab) => tab.run(() => {
	const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent).join(";");

	return {
		pressed: texts("[aria-pressed=true]"),
		values: ["type", "process", "search"].map((id) => document.getElementById(id).value).join(";"),
		normalized: document.getElementById("normalize").checked,
		dark: document.documentElement.classList.contains("dark"),
		crumbs: texts("#crumbs button"),
		total: texts("#summary :first-child"),
		matched: texts("#matched"),
		lines: texts("#lines:not([hidden]) h2"),
	};
});
const hash = (tab) => tab.run(() => location.hash);
const inAddress = async (tab, key) => new URLSearchParams((await hash(tab)).slice(1)).get(key);
const focused = (tab) => tab.run(() => document.activeElement.id || document.activeElement.textContent);
const total = (tab) => tab.text("#summary :first-child");

function testState(onPage) {
	onPage("restores everything from the address", "shop.html", async (tab) => {
		await tab.set("#type", "samples");
		await tab.set("#process", "shop (7)");
		await tab.clickFrame(3, 0.25);
		await tab.click("#show-lines");
		await tab.click("#theme");
		await tab.click("#pattern");
		await tab.press("/", ..."lk|vfs");
		const expected = {
			pressed: "Flame graph;All;.*;Lines",
			values: "samples;shop (7);lk|vfs",
			normalized: false,
			dark: true,
			crumbs: "all;main;serve;parse",
			total: "samples: 85 of 100",
			matched: "35.29% matched",
			lines: "parse",
		};

		await tab.becomes(() => snapshot(tab), expected);
		await tab.becomes(() => inAddress(tab, "search"), "lk|vfs");
		await tab.reload();
		await tab.becomes(() => snapshot(tab), expected);
		await tab.open("shop.html", await hash(tab));
		await tab.becomes(() => snapshot(tab), expected);
		await tab.driver.goto("about:blank");
		await tab.driver.back();
		await tab.becomes(() => snapshot(tab), expected);
	});

	onPage("goes back and forward through each step, with its controls", "shop.html", async (tab) => {
		const steps = [
			() => tab.clickFrame(2, 0.25),
			() => tab.set("#type", "samples"),
			() => tab.press("/", ..."walk"),
			() => tab.clickFrame(3, 0.7),
			() => tab.click("#view-table"),
			() => tab.set("#process", "worker (9)"),
		];
		const seen = [await snapshot(tab)];

		for (const step of steps) {
			await step();
			seen.push(await snapshot(tab));
			assert.notDeepEqual(seen.at(-1), seen.at(-2));
		}
		for (const expected of seen.slice(0, -1).reverse()) {
			await tab.go(-1);
			assert.deepEqual(await snapshot(tab), expected);
		}
		await tab.go(steps.length);
		assert.deepEqual(await snapshot(tab), seen.at(-1));
	});

	onPage("restores a checkbox, and ignores an address that makes no sense", "diff.html", async (tab) => {
		const first = await snapshot(tab);

		await tab.click("#normalize");
		await tab.reload();
		assert.equal((await snapshot(tab)).normalized, true);
		await tab.go(-1);
		assert.deepEqual(await snapshot(tab), first);
		await tab.open("diff.html", "#view=x&type=x&process=x&frames=script&scale=rate&zoom=-.&range=1-2&sort=x&%");
		assert.deepEqual(await snapshot(tab), first);
	});

	onPage("takes markup in the address as text", "minute.html", async (tab) => {
		const markup = "<img src=x onerror=alert(1)>";
		const keys = ["search", "lines", "zoom", "leaf", "sort", "range", "base", "span", "process", "theme"];

		await tab.open("minute.html", `#view=table&${new URLSearchParams(keys.map((key) => [key, markup]))}`);
		assert.deepEqual([await tab.text("#lines-title"), await tab.texts("img")], [markup, []]);
	});

	onPage("undoes one zoom with Backspace, also after a reload", "shop.html", async (tab) => {
		await tab.clickFrame(2, 0.25);
		await tab.clickFrame(5, 0.7);
		await tab.reload();
		assert.equal(await tab.crumbs(), "all;main;serve;walk;walk;walk");
		await tab.press("Backspace");
		assert.equal(await tab.crumbs(), "all;main;serve");
		await tab.press("Backspace");
		assert.equal(await tab.crumbs(), "all");
	});

	onPage("keeps the zoom in every view, type and process", "shop.html", async (tab) => {
		await tab.clickFrame(3, 0.6);
		await tab.press("2", "ArrowDown");
		assert.equal(await tab.text("#scope"), "within walk");
		assert.equal(await tab.text("#status"), "malloc: self 200.00ms (20.00%)");
		await tab.press("3");
		assert.deepEqual((await tab.texts("#rows .name")).sort(), ["main", "malloc", "serve", "walk"]);
		await tab.set("#type", "samples");
		await tab.set("#process", "worker (9)");
		assert.match(await tab.text("#crumbs"), /^allmainthe zoomed frame has no samples here$/);
		await tab.set("#process", "");
		await tab.press("1");
		assert.equal(await tab.crumbs(), "all;main;serve;walk");
		await tab.press("3");
		await tab.click("#rows .name");
		assert.deepEqual([await tab.crumbs(), await tab.text("#matched")], ["all", "28.00% matched"]);
	});

	onPage("unfolds its crumbs", "needles.html", async (tab) => {
		await tab.clickFrame(20, 0.7);
		assert.equal(await tab.crumbs(), "all;14 more;14;15;16;17;18;19");
		await tab.click("#crumbs .folded");
		await tab.click("#crumbs :nth-child(4)");
		assert.equal(await tab.crumbs(), "all;main;1;2");
	});
}

function testSearch(onPage) {
	onPage("takes text as it stands, and patterns only when asked", "cxx.html", async (tab) => {
		const search = async (text, expected) => {
			await tab.set("#search", text);
			await tab.becomes(async () => expected.test(await tab.text("#matched")), true);
		};

		await search("llvm::Value*", /^1\.00% matched/);
		await search("operator||", /^2\.00% matched/);
		await search("(PyLong", /^4\.00% matched/);
		await tab.click("#pattern");
		await search("(PyLong", /^Bad pattern: unterminated/);
		await search("llvm::Value*", /^9\.00% matched/);
		// This one would never end. The next search replaces it, or else its time runs out.
		await tab.set("#search", "(\\w+:*)+Decl$");
		await search("^main$|[lost]", /^100\.00% matched/);
		await search("(\\w+:*)+Decl$", /^Stopped after/);
		await search("operator", /^2\.00% matched/);
	});
}

function testLayout(onPage) {
	/** The controls that reach out of the window, and the narrowest name in the table. */
	const measure = (tab) => tab.run(() => {
		const boxes = (selector) => [...document.querySelectorAll(selector)].map((node) => [node, node.getBoundingClientRect()]);

		return {
			outside: boxes("button, input, select, output, canvas, td, li")
				.filter(([, { left, right }]) => left < 0 || right > window.innerWidth)
				.map(([node]) => node.id || node.textContent),
			name: Math.min(9999, ...boxes("#functions:not([hidden]) td.function").map(([, { width }]) => width)),
			search: boxes("#search")[0][1].width,
			main: boxes("main")[0][1].height,
		};
	});

	onPage("fits narrow windows", "shop.html", async (tab) => {
		const pages = [
			["shop.html", "#view=table&search=a"],
			["diff.html", "#view=table"],
			["script.html", "#search=(&pattern=1"],
			["minute.html", "#range=10-20&base=30-40&search=parse&lines=serve"],
		];

		for (const page of pages) {
			await tab.open(...page);
			for (const width of [375, 700, 800, 1032]) {
				await tab.resize(width, 700);
				const { outside, name, search, main } = await measure(tab);

				assert.deepEqual(outside, [], `${page} at ${width}`);
				assert.ok(name >= 200 && search >= 110 && main >= 250, `${page} at ${width}: ${[name, search, main]}`);
			}
		}
	});

	onPage("shows figures at the first tap, and zooms at the second", "shop.html", async (tab) => {
		await tab.resize(375, 700);
		await tab.clickFrame(3, 0.25, "touch");
		await tab.becomes(async () => /^parse.*total500\.00ms/.test(await tab.text("#tooltip:not([hidden])")), true);
		assert.equal(await tab.crumbs(), "all");
		await tab.clickFrame(3, 0.45, "touch");
		await tab.becomes(() => tab.crumbs(), "all;main;serve;parse");
	});

	onPage("shows the keyboard's focus, and keeps it in a growing table", "wide.html", async (tab) => {
		const outline = () => tab.run(() => getComputedStyle(document.getElementById("graph")).outlineStyle);

		assert.equal(await outline(), "none");
		await tab.press("/", "Tab", "Tab", "Tab");
		assert.deepEqual([await focused(tab), await outline(), await tab.text("#status")], ["canvas", "solid", "all: 125,250 (100.00%)"]);
		await tab.press("3");
		await tab.run(() => document.getElementById("more").focus());
		await tab.press("Enter");
		assert.equal(await focused(tab), "f300");
	});
}

function testTime(onPage) {
	const range = (tab) => inAddress(tab, "range");

	onPage("finds two spikes of 200 ms in a minute", "minute.html", async (tab) => {
		await tab.click("#peak");
		assert.deepEqual([await range(tab), await total(tab)], ["12-12.2", "cpu: 600.00ms of 60.40s"]);
		await tab.press("p", "3");
		assert.equal(await range(tab), "41.3-41.5");
		assert.deepEqual(await tab.texts("#rows .name"), ["compact", "main"]);
		await tab.reload();
		assert.equal(await tab.text("#strip-caption"), "41.3s to 41.5s (200.00ms recorded)");
	});

	onPage("chooses a range by mouse, finger and keyboard", "minute.html", async (tab) => {
		const isNear = async (from, to) => {
			const edges = (await range(tab))?.split("-") ?? [];

			return Math.abs(edges[0] - from) < 0.5 && Math.abs(edges[1] - to) < 0.5;
		};

		await tab.drag(0.5, 0.25);
		assert.ok(await isNear(15, 30));
		await tab.drag(0.5, 0.6);
		assert.ok(await isNear(15, 36), "its edge moves");
		await tab.drag(0.7, 0.9, "touch");
		await tab.becomes(() => isNear(42, 54), true);
		await tab.go(-1);
		assert.ok(await isNear(15, 36));
		await tab.press("t", "Escape", "ArrowRight", "PageDown", "Shift+ArrowRight", "Shift+ArrowRight", "ArrowLeft");
		await tab.becomes(() => range(tab), "1.08-1.44");
		await tab.press("e");
		await tab.drag(0.05, 0.95);
		assert.equal(await range(tab), "1.09-1.43");
	});

	onPage("compares two ranges per second", "minute.html", async (tab) => {
		await tab.open("minute.html", "#range=41-42&view=table");
		await tab.click("#compare");
		assert.match(await tab.text("#strip-caption"), /^41s to 42s against the rest/);
		await tab.drag(0.3, 0.6);
		assert.equal(await range(tab), "41-42");
		assert.equal(await total(tab), "cpu: 1.00s/s → 1.00s/s");
		assert.deepEqual((await tab.texts("#rows tr:first-child td")).slice(0, 2), ["0", "200.00ms/s"]);
		assert.equal(await tab.text("#rows .name.more"), "compact");
		await tab.open("minute.html", "#range=40-42&base=0-20&view=table");
		const [, noise] = /^ *\S+ +\S+ +(\S+).* compact /m.exec(readFileSync("rate.txt", "utf8"));

		assert.equal(await tab.text("#rows .noise"), `±${noise}`);
		await tab.click("#compare");
		assert.equal(await total(tab), "cpu: 2.00s of 60.40s");
	});

	onPage("shares out a wait over its time", "wall.html", async (tab) => {
		await tab.open("wall.html", "#range=0.5-2.25&view=table");
		assert.equal(await total(tab), "wall: 1.75s of 4.00s");
		assert.deepEqual((await tab.texts("#rows td:first-child .amount")).slice(0, 2), ["1.25s", "500.00ms"]);
	});

	onPage("has a bar for each of an agent's windows, and leaves out the gaps", "folder.html", async (tab) => {
		await tab.drag(0.02, 0.98);
		assert.deepEqual([await range(tab), await total(tab)], ["0-62", "cpu: 4.00s of 4.00s"]);
		assert.match(await tab.text("#strip-caption"), /^\d\d:\d\d:40 to \d\d:\d\d:42 \(8\.00s recorded\)$/);
		await tab.open("folder.html", "#range=60-62&base=0-60");
		assert.equal(await total(tab), "cpu: 500.00ms/s → 500.00ms/s");
	});
}

inBrowser("the page", (onPage) => [testState, testSearch, testLayout, testTime].forEach((add) => add(onPage)));
