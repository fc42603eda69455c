// Opens pages in the machine's Chromium, and keeps what they complain of.
"use strict";
const { execFileSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("../../tools/page/node_modules/playwright-core");

function launch() {
	const found = () => execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" });

	return chromium.launch({
		executablePath: process.env.CHROMIUM ?? found().trim(),
		chromiumSandbox: process.getuid() !== 0,
		args: ["--disable-gpu", "--disable-quic"],
	});
}

async function open(browser, path, options = {}) {
	const page = await browser.newPage({ viewport: { width: 1032, height: 700 }, ...options });
	const complaints = [];

	page.on("console", (message) => complaints.push(`console: ${message.text()}`));
	page.on("pageerror", (error) => complaints.push(`error: ${error.stack}`));
	page.on("dialog", (dialog) => dialog.dismiss(complaints.push(`dialog: ${dialog.message()}`)));
	page.on("request", (request) => {
		if (!request.isNavigationRequest() && !request.url().startsWith("data:"))
			complaints.push(`request: ${request.url()}`);
	});
	await page.goto(pathToFileURL(path).href);
	return { page, complaints };
}

module.exports = { launch, open };
