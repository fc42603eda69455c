// Prints the seconds until a page is drawn, as wall time and as the CPU time of its thread, and how
// many frames of the call tree it has made by then.
// Usage: node open_time.js FILE
"use strict";
const { pathToFileURL } = require("node:url");
const { launch } = require("./browser.js");

async function measure(browser, path) {
	const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
	const tools = await page.context().newCDPSession(page);

	await tools.send("Performance.enable", { timeDomain: "threadTicks" });
	await page.goto(pathToFileURL(path).href, { timeout: 120000 });
	const wall = await page.evaluate(
		"new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))",
	);
	const { metrics } = await tools.send("Performance.getMetrics");
	const { result } = await tools.send("Runtime.evaluate", { expression: "Frame.prototype" });
	const { objects } = await tools.send("Runtime.queryObjects", { prototypeObjectId: result.objectId });

	await page.fill("#search", "leaf_");
	return {
		wall,
		cpu: metrics.find(({ name }) => name === "ThreadTime").value,
		frames: Number(objects.description.match(/\d+/)[0]),
		matched: await page.textContent("#matched"),
	};
}

launch().then(async (browser) => {
	try {
		console.log(JSON.stringify(await measure(browser, process.argv[2])));
	} finally {
		await browser.close();
	}
});
