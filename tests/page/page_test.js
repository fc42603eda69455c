// Uses the pages that page.bats has left in the working folder.
"use strict";
const assert = require("node:assert/strict");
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
		const shares = { "WALK": 20, "malloc|walk": 28, "[lost]": 5, "[unknown]": 0, "6+0x12": 4, "(((": 0 };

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

	onPage("works by keyboard alone", "shop.html", async (page) => {
		assert.match(await press(page, "ArrowDown", "ArrowDown", "ArrowDown"), /^parse:/);
		assert.match(await press(page, "ArrowDown", "ArrowRight", "ArrowUp"), /^walk:/);
		await press(page, "Enter", "s");
		assert.deepEqual(await crumbs(page), ["all", "main", "serve", "walk"]);
		assert.equal(await page.textContent("#matched"), "20.00% matched");
		assert.match(await press(page, "Backspace"), /^serve:/);
		await press(page, "Escape", "Escape", "/", "v", "f", "s", "Enter");
		assert.deepEqual(await crumbs(page), ["all"]);
		assert.equal(await page.textContent("#matched"), "10.00% matched");
		assert.equal(await press(page, "2", "ArrowDown", "ArrowRight"), "malloc: 280.00ms (28.00%)");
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

	onPage("says that there are no samples", "empty.html", async (page) => {
		await press(page, "ArrowDown", "2", "3", "Escape");
		assert.ok(await page.isVisible("#empty"));
	});

	onPage("opens at the first fork, and scrolls through a deep stack", "deep.html", async (page) => {
		const { x, y, height } = await page.locator("#graph").boundingBox();

		assert.equal(await hover(page, 3, 0.25), "100: 2 (100.00%)");
		assert.match(await page.textContent("#crumbs"), /scroll up/);
		await page.mouse.click(x + 50, y + 20.5 * ROW_HEIGHT);
		await page.$eval("#graph", (graph) => graph.scrollTo(0, 0));
		assert.equal(await hover(page, 3, 0.25), "3: 2 (100.00%)");
		await page.$eval("#graph", (graph) => graph.scrollTo(0, 1e9));
		await page.mouse.click(x + 50, y + height - ROW_HEIGHT / 2);
		assert.equal((await crumbs(page)).at(-1), "5000");
	});
});
