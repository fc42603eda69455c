// Uses the pages that page.bats has left in the working folder.
"use strict";
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { after, before, describe, it } = require("node:test");
const { launch, open } = require("./browser.js");

const ROW_HEIGHT = 20;
let browser;

function onPage(title, path, use, options) {
	it(title, async () => {
		const { page, complaints } = await open(browser, path, options);

		await use(page);
		await page.close();
		assert.deepEqual(complaints, []);
	});
}

/** The point in a row of the graph, at a share of its width. */
async function spot(page, row, share) {
	const { width } = await page.locator("#canvas").boundingBox();

	return { position: { x: width * share, y: (row + 0.5) * ROW_HEIGHT } };
}

async function hover(page, row, share) {
	await page.hover("#canvas", await spot(page, row, share));
	return page.textContent("#status");
}

async function colour(page, row, share) {
	const { position } = await spot(page, row, share);
	// Through a copy, since Chromium warns of a canvas that is read often.
	const read = (canvas, { x, y }) => {
		const copy = canvas.cloneNode().getContext("2d");

		copy.drawImage(canvas, 0, 0);
		return [...copy.getImageData(x, y + 7, 1, 1).data];
	};

	return page.$eval("#canvas", read, position);
}

async function press(page, ...keys) {
	for (const key of keys)
		await page.keyboard.press(key);
	return page.textContent("#status");
}

const texts = (page, selector) => page.locator(selector).allTextContents();
const crumbs = (page) => texts(page, "#crumbs button");

describe("the page", () => {
	before(async () => {
		browser = await launch();
	});
	after(() => browser.close());

	onPage("zooms by click and by breadcrumb, and has tooltips", "shop.html", async (page) => {
		assert.match(await page.textContent("#summary"), /1\.00s.*95 samples, 5 lost.*95\.7% whole/);
		assert.equal(await hover(page, 3, 0.25), "parse: 500.00ms (50.00%)");
		assert.match(
			await page.textContent("#tooltip"),
			/native · shop.*self100\.00ms.*src\/parse\.c:3080%src\/parse\.c:3120%/,
		);
		await page.click("#canvas", await spot(page, 3, 0.6));
		assert.deepEqual(await crumbs(page), ["all", "main", "serve", "walk"]);
		assert.equal(await hover(page, 6, 0.02), "malloc: 200.00ms (20.00%)");
		await page.click("#crumbs >> text=serve");
		assert.equal(await hover(page, 3, 0.95), "write: 100.00ms (10.00%)");
	});

	onPage("searches, and counts each sample once", "shop.html", async (page) => {
		const plain = await colour(page, 3, 0.6);
		const shares = { "WALK": 20, "malloc|walk": 0, '"walk"': 20, '"wal"': 0, "[lost]": 5, "[unknown]": 0, "6+0x12": 4, "(((": 0 };

		for (const [text, share] of Object.entries(shares)) {
			await page.fill("#search", text);
			assert.equal(await page.textContent("#matched"), `${share}.00% matched`);
		}
		await page.fill("#search", "walk");
		assert.notDeepEqual(await colour(page, 3, 0.6), plain);
		await press(page, "Escape");
		assert.equal(await page.textContent("#matched"), "");
		assert.deepEqual(await colour(page, 3, 0.6), plain);
	});

	onPage("takes a double click as one click", "shop.html", async (page) => {
		await page.dblclick("#canvas", await spot(page, 3, 0.6));
		assert.deepEqual(await crumbs(page), ["all", "main", "serve", "walk"]);
		await page.dblclick("#canvas", await spot(page, 1, 0.1));
		await page.dblclick("#canvas", await spot(page, 3, 0.8));
		assert.deepEqual(await crumbs(page), ["all", "main", "serve", "write"]);
		await page.click("#crumbs >> text=all");
		await page.click("#view-table");
		await page.dblclick("#rows >> text=next_byte");
		assert.deepEqual(await crumbs(page), ["all"]);
	});

	onPage("marks matches that are too narrow or out of sight, and steps through them", "needles.html", async (page) => {
		const isMark = ([red, green, blue]) => red > 150 && green < 80 && blue > 150;
		const { height } = await page.locator("#canvas").boundingBox();
		const bottom = (height - 9) / ROW_HEIGHT - 0.5;

		assert.ok(!isMark(await colour(page, bottom, 0.7)));
		await page.fill("#search", "needle");
		assert.ok(isMark(await colour(page, 2, 0.9995)), "the narrow one");
		assert.ok(isMark(await colour(page, bottom, 0.7)), "the one far below");
		assert.ok(!isMark(await colour(page, bottom, 0.3)));
		assert.match(await press(page, "Enter"), /^deep_needle: 4,000/);
		assert.deepEqual([await crumbs(page), await page.textContent("#match-number")], [["all"], "1 of 2"]);
		assert.match(await press(page, "Enter"), /^thin_needle: 1 /);
		assert.deepEqual([await crumbs(page), await page.textContent("#match-number")], [["all", "main", "thin"], "2 of 2"]);
		await page.click("#previous-match");
		assert.match(await page.textContent("#status"), /^deep_needle/);
	});

	onPage("shows a function's hot lines", "shop.html", async (page) => {
		await page.click("#canvas", await spot(page, 3, 0.25));
		await page.click("#show-lines");
		assert.deepEqual(await texts(page, "#lines-rows tr"), ["parse.c:30 calls next_byte0.00%40.00%", "parse.c:3110.00%10.00%"]);
		await page.click("#crumbs >> text=serve");
		assert.equal(await page.textContent("#lines-title"), "serve");
		await page.click("#view-table");
		await page.click("[aria-label='Lines of walk']");
		// Line 41 is twice in the stack.
		assert.deepEqual(await texts(page, "#lines-rows tr"), ["walk.c:40 calls walk0.00%20.00%", "walk.c:41 calls walk, malloc0.00%20.00%"]);
		await press(page, "1");
		await hover(page, 4, 0.95);
		await press(page, "l");
		assert.match(await page.textContent("#lines"), /vfs_write.*has no lines for it/s);
	});

	onPage("calls the first row of the inverted graph self", "shop.html", async (page) => {
		await press(page, "2");
		await hover(page, 1, 0.5);
		assert.deepEqual(await texts(page, "#tooltip dt"), ["self"]);
		await hover(page, 2, 0.5);
		assert.deepEqual(await texts(page, "#tooltip dt"), ["self of malloc, from here"]);
	});

	onPage("colours waiting apart from running", "wall.html", async (page) => {
		const isWaiting = ([red, green, blue]) => blue > red && red > green;

		assert.ok(await page.isVisible("#waiting-legend"));
		assert.deepEqual([isWaiting(await colour(page, 1, 0.7)), isWaiting(await colour(page, 1, 0.8))], [true, false]);
		await hover(page, 1, 0.5);
		assert.match(await page.textContent("#tooltip"), /running1\.00s \(25\.00%\)waiting3\.00s/);
		await page.selectOption("#type", "cpu");
		assert.ok(!isWaiting(await colour(page, 1, 0.7)) && await page.isHidden("#waiting-legend"));
	});

	onPage("works by keyboard alone", "shop.html", async (page) => {
		assert.match(await press(page, "ArrowDown", "ArrowDown", "ArrowDown"), /^parse:/);
		assert.match(await press(page, "ArrowDown", "ArrowRight", "ArrowUp"), /^walk:/);
		await press(page, "Enter", "s");
		assert.deepEqual(await crumbs(page), ["all", "main", "serve", "walk"]);
		assert.equal(await page.textContent("#matched"), "20.00% matched");
		assert.match(await press(page, "Backspace"), /^walk:/);
		assert.deepEqual(await crumbs(page), ["all"]);
		await press(page, "Enter", "Escape", "Escape", "/", "v", "f", "s", "ArrowDown");
		assert.deepEqual(await crumbs(page), ["all"]);
		assert.equal(await page.textContent("#matched"), "10.00% matched");
		assert.equal(await press(page, "2", "ArrowDown", "ArrowRight"), "malloc: self 280.00ms (28.00%)");
		assert.match(await press(page, "ArrowDown", "ArrowRight"), /^render: 80/);
		await press(page, "?");
		assert.ok(await page.isVisible("#help"));
	});

	onPage("has a sortable table, and a choice of process and type", "shop.html", async (page) => {
		const first = async () => (await texts(page, "#rows tr"))[0];

		await page.click("#view-table");
		assert.match(await first(), /^400\.00ms40\.00%.*next_byteshop$/);
		await page.click("th >> text=Total");
		await page.selectOption("#type", "samples");
		assert.equal(await first(), "00.00%9191.00%mainshop");
		assert.ok((await texts(page, "#rows tr")).includes("00.00%2020.00%walkshop"));
		await page.click("th >> text=Total");
		assert.match(await first(), /onerror/);
		await page.selectOption("#process", { label: "worker (9) · 12.00%" });
		assert.equal((await texts(page, "#rows tr")).length, 5);
		await page.click("#rows >> text=render");
		assert.equal(await page.textContent("#matched"), "66.67% matched");
		assert.equal(await hover(page, 1, 0.9), "[truncated]: 4 (33.33%)");
	});

	onPage("tells kinds of frames apart, in light and dark", "shop.html", async (page) => {
		const spots = { native: [3, 0.25], inlined: [4, 0.25], kernel: [4, 0.75], JIT: [2, 0.84] };
		const colours = new Set();

		assert.equal(await page.textContent("#theme"), "Light");
		for (const theme of ["dark", "light"]) {
			for (const [kind, place] of Object.entries(spots)) {
				colours.add(String(await colour(page, ...place)));
				await hover(page, ...place);
				assert.ok((await page.textContent("#tooltip .origin")).startsWith(kind), theme);
				assert.ok(await page.isVisible(`#legend >> text=${kind}`));
			}
			await page.click("#theme");
		}
		assert.equal(colours.size, 8);
	}, { colorScheme: "dark" });

	onPage("shows markup as text", "shop.html", async (page) => {
		await page.click("#canvas", await spot(page, 2, 0.895));
		assert.match((await crumbs(page))[2], /^<\/script><img src=x onerror=alert\(1\)>"'&;.*<!--$/);
		await hover(page, 2, 0.5);
		await press(page, "3");
		assert.equal(await page.textContent("h1"), "<b>shop.pb");
		assert.equal(await page.locator("img, b").count(), 0);
	});

	onPage("shows growth in red and what is gone in blue", "diff.html", async (page) => {
		const redness = async (share) => {
			const [red, , blue] = await colour(page, 2, share);

			return Math.sign(red - blue);
		};

		assert.deepEqual([await redness(0.2), await redness(0.6), await redness(0.8)], [1, 0, -1]);
		assert.equal(await hover(page, 2, 0.2), "grows: +120 (+120.00%), 10 → 130");
		await page.check("#normalize");
		assert.equal(await hover(page, 2, 0.2), "grows: +110 (+55.00%), 20 → 130");
		await press(page, "3");
		assert.deepEqual(await texts(page, "td.function"), ["grows", "gone", "same", "new", "main"]);
		assert.deepEqual((await texts(page, "th")).slice(0, 3), ["Self before", "Self after", "Self change"]);
		assert.deepEqual(await texts(page, "#rows tr:first-child .side"), ["20", "130", "20", "130"]);
	});

	for (const scale of ["none", "rate", "normalize", "filter"]) {
		onPage(`agrees with the text on a difference and its noise, with ${scale}`, `${scale}.html`, async (page) => {
			const lines = readFileSync(`${scale}.txt`, "utf8").split("\n").filter((line) => /%.*shop$/.test(line));
			const expected = lines.map((line) => {
				const [self, , selfNoise, total, , totalNoise, selfBefore, selfAfter, name] = line.trim().split(/ +/);

				return [name, `${self}±${selfNoise}`, `${total}±${totalNoise}`, selfBefore, selfAfter];
			});

			await press(page, "3");
			const rows = await page.$$eval("#rows tr", (all) => all.map((row) => {
				const text = (selector) => [...row.querySelectorAll(selector)].map((node) => node.textContent);

				return [text(".name")[0], ...text(".share").map((share, i) => share + text(".noise")[i]), ...text(".side")];
			}));

			assert.equal(expected.length, scale === "filter" ? 4 : 5);
			assert.deepEqual(rows.map((row) => row.slice(0, 5)).sort(), expected.sort());
			assert.equal(await page.isChecked("#rate"), scale === "rate");
		});
	}

	onPage("gives a difference no colour but that of the change", "kernel_diff.html", async (page) => {
		await hover(page, 2, 0.2);
		assert.equal(await page.getAttribute("#tooltip .origin", "class"), "origin more");
		await press(page, "3");
		assert.deepEqual(await texts(page, "#rows .name.more"), ["vfs_write", "main"]);
		assert.equal(await page.locator("#rows .kernel").count(), 0);
	});

	onPage("keeps the telling part of a name that does not fit", "names.html", async (page) => {
		const drawn = await page.evaluate(`{
			const drawn = [];

			CanvasRenderingContext2D.prototype.fillText = (text) => drawn.push(text);
			document.getElementById("theme").click();
			drawn;
		}`);

		assert.deepEqual(drawn.filter((text) => text.includes("add")), ["shop::Cart::add", "add"]);
		assert.match(await hover(page, 1, 0.99), /^void shop::Cart::add<long>/);
	});

	onPage("offers no choice of frames without a script", "shop.html", async (page) => {
		await press(page, "f");
		assert.ok(await page.isHidden("#frames-choice"));
		assert.ok(await page.isHidden("#script-legend"));
		assert.match(await hover(page, 1, 0.25), /^main:/);
	});

	onPage("switches between script, native and all frames", "script.html", async (page) => {
		const widest = async () => {
			const names = [];

			for (let row = 1, status; (status = await hover(page, row, 0.01)); row++)
				names.push(status.split(":")[0]);
			return names.join(";");
		};
		const pressed = () => texts(page, "#frames-choice [aria-pressed=true]");

		assert.deepEqual(await pressed(), ["Script"]);
		assert.equal(await widest(), "start;<module> (app.x);work;call;deflate");
		assert.equal(await hover(page, 3, 0.25), "work: 600.00ms (60.00%)");
		assert.match(
			await page.textContent("#tooltip"),
			/script · \[lang\].*self400\.00ms.*\/srv\/app\.x:367%\/srv\/app\.x:433%/,
		);
		await page.fill("#search", "work");
		assert.equal(await page.textContent("#matched"), "65.00% matched");
		await page.click("#frames-native");
		assert.equal(await page.textContent("#matched"), "2.00% matched");
		assert.equal(await widest(), "start;main;eval;dispatch;call;deflate");
		await press(page, "f");
		assert.deepEqual(await pressed(), ["All"]);
		assert.equal(await widest(), "start;main;eval;dispatch;<module> (app.x);work;call;deflate");
		assert.match(await page.textContent("#summary"), /^cpu: 1\.00s/);
	});

	onPage("keeps its zoom when the frames change", "script.html", async (page) => {
		await page.click("#canvas", await spot(page, 3, 0.25));
		await page.click("#frames-all");
		assert.equal((await crumbs(page)).join(";"), "all;start;main;eval;dispatch;<module> (app.x);work");
		await page.click("#frames-native");
		assert.equal((await crumbs(page)).join(";"), "all;start;main;eval;dispatch");
	});

	onPage("colours script frames, and tells their namesakes apart", "script.html", async (page) => {
		for (let theme = 0; theme < 2; theme++) {
			const [native, script] = [await colour(page, 1, 0.25), await colour(page, 3, 0.25)];

			assert.ok(native[0] > native[1] && script[0] < script[1], `${native} and ${script}`);
			await page.click("#theme");
		}
		assert.ok(await page.isVisible("#script-legend"));
		await press(page, "3");
		const names = await texts(page, "td.function .script");

		assert.deepEqual(names.slice(0, 3), ["work", "<module> (shop/models.x)", "<module> (blog/models.x)"]);
		assert.match(names[3], /^<module> \(script><img src=x/);
		assert.equal(await page.locator("img, module").count(), 0);
	});

	onPage("marks a stack that is empty in one view alone", "hidden.html", async (page) => {
		assert.equal(await hover(page, 1, 0.25), "[no stack]: 630.00ms (63.00%)");
		await page.click("#frames-script");
		await press(page, "3");
		assert.match((await texts(page, "#rows tr")).find((row) => row.includes("[no stack]")), /^50\.00ms/);
	});

	onPage("charts the heap over time", "heap.html", async (page) => {
		assert.match(await page.textContent("#heap-caption"), /over 2\.00s.*peak is 4\.00KiB at 500\.00ms/);
		await page.hover("#heap-chart i:nth-child(3)");
		assert.equal(await page.textContent("#heap-caption"), "Heap in use: 2.00KiB at 1.00s.");
	});

	onPage("says that there are no samples", "empty.html", async (page) => {
		await press(page, "ArrowDown", "2", "3", "Escape");
		assert.ok(await page.isVisible("#empty"));
	});

	onPage("opens at the first fork, and scrolls through a deep stack", "deep.html", async (page) => {
		const { x, y, height } = await page.locator("#graph").boundingBox();

		assert.equal(await hover(page, 3, 0.25), "100: 2 (100.00%)");
		assert.match(await page.textContent("#crumbs"), /scroll up/);
		await page.mouse.move(0, 0);
		const top = await page.$eval("#graph", (graph) => graph.scrollTop);

		assert.match(await press(page, "ArrowDown"), /^99:/);
		assert.equal(await page.$eval("#graph", (graph) => graph.scrollTop), top);
		await page.mouse.click(x + 50, y + 20.5 * ROW_HEIGHT);
		await page.$eval("#graph", (graph) => graph.scrollTo(0, 0));
		assert.equal(await hover(page, 3, 0.25), "3: 2 (100.00%)");
		await page.$eval("#graph", (graph) => graph.scrollTo(0, 1e9));
		await page.mouse.click(x + 50, y + height - ROW_HEIGHT / 2);
		assert.equal((await crumbs(page)).at(-1), "5000");
	});
});
