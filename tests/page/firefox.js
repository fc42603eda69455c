// Drives the machine's Firefox through Marionette: JSON over a socket, each message after its length.
"use strict";
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const net = require("node:net");
const { join, resolve } = require("node:path");
const { setTimeout: pause } = require("node:timers/promises");

const PREFERENCES = {
	"marionette.port": 0,
	// The pages are files. Firefox itself must not call anyone either.
	"network.dns.disabled": true,
	"network.proxy.type": 0,
	"services.settings.server": "data:,#remote-settings-dummy/v1",
	"app.normandy.enabled": false,
	"network.connectivity-service.enabled": false,
	"network.captive-portal-service.enabled": false,
	"dom.ipc.processPrelaunch.enabled": false,
	// A new profile would show these, some after a delay, and take the focus from the page.
	"browser.aboutwelcome.enabled": false,
	"browser.preonboarding.enabled": false,
	"browser.shell.checkDefaultBrowser": false,
	"browser.startup.homepage_override.mstone": "ignore",
	"browser.startup.page": 0,
	"browser.translations.enable": false,
	"datareporting.policy.dataSubmissionEnabled": false,
	"security.sandbox.warn_unprivileged_namespaces": false,
	"termsofuse.bypassNotification": true,
	// On a busy machine, a touch must not become a long press.
	"ui.click_hold_context_menus.delay": 600000,
};
/** WebDriver's codes for keys. */
const KEYS = {
	Backspace: "\ue003", Tab: "\ue004", Enter: "\ue006", Shift: "\ue008", Escape: "\ue00c", PageDown: "\ue00f",
	ArrowLeft: "\ue012", ArrowUp: "\ue013", ArrowRight: "\ue014", ArrowDown: "\ue015",
};

/** Firefox writes the port that it has chosen into its profile. */
async function connect(child, profile) {
	const file = join(profile, "MarionetteActivePort");

	while (child.exitCode === null && child.signalCode === null) {
		const port = fs.existsSync(file) && Number(fs.readFileSync(file, "utf8"));

		if (port)
			return net.connect(port, "127.0.0.1");
		await pause(50);
	}
	throw new Error("Firefox has ended; see firefox.log");
}

async function* messagesOf(socket) {
	let bytes = Buffer.alloc(0);

	for await (const chunk of socket) {
		bytes = Buffer.concat([bytes, chunk]);
		for (let colon; (colon = bytes.indexOf(":")) > 0; ) {
			const end = colon + 1 + Number(bytes.subarray(0, colon));

			if (bytes.length < end)
				break;
			yield JSON.parse(bytes.subarray(colon + 1, end));
			bytes = bytes.subarray(end);
		}
	}
}

class Firefox {
	static async launch() {
		const firefox = new Firefox();
		const profile = resolve(fs.mkdtempSync("firefox-"));
		const log = fs.openSync("firefox.log", "a");
		const lines = Object.entries(PREFERENCES).map(([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});\n`);

		fs.writeFileSync(join(profile, "user.js"), lines.join(""));
		firefox.child = spawn(
			process.env.FIREFOX ?? "firefox-esr",
			["--headless", "--marionette", "--remote-allow-system-access", "--no-remote", "--profile", profile],
			{ stdio: ["ignore", log, log], env: { ...process.env, HOME: profile, TMPDIR: profile, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" } },
		);
		firefox.ended = once(firefox.child, "exit");
		firefox.socket = await connect(firefox.child, profile);
		firefox.messages = messagesOf(firefox.socket);
		await firefox.messages.next();
		await firefox.send("WebDriver:NewSession", { timeouts: { script: 120000 } });
		return firefox;
	}

	async send(command, parameters = {}) {
		const text = JSON.stringify([0, 1, command, parameters]);

		this.socket.write(`${Buffer.byteLength(text)}:${text}`);
		const [, , error, result] = (await this.messages.next()).value;

		if (error)
			throw new Error(`${command}: ${error.message}`);
		return result?.value;
	}

	async close() {
		// It may close the connection before it has answered.
		await this.send("Marionette:Quit", { flags: ["eForceQuit"] }).catch(() => this.child.kill());
		await this.ended;
		this.socket.destroy();
	}

	goto(url) {
		return this.send("WebDriver:Navigate", { url });
	}

	reload() {
		return this.send("WebDriver:Refresh");
	}

	back() {
		return this.send("WebDriver:Back");
	}

	run(script, argument) {
		return this.send("WebDriver:ExecuteScript", { script: `return (${script})(arguments[0])`, args: [argument ?? null] });
	}

	/** Its window cannot be as narrow as a phone, so this sizes the page's part of it. */
	async resize(width, height) {
		await this.send("WebDriver:SetWindowRect", { width: 1300, height: 950 });
		await this.send("Marionette:SetContext", { value: "chrome" });
		await this.run((style) => (window.gBrowser.selectedBrowser.style.cssText = style), `width: ${width}px; height: ${height}px`);
		await this.send("Marionette:SetContext", { value: "content" });
	}

	async act(source) {
		await this.send("WebDriver:PerformActions", { actions: [source] });
		// This also makes Firefox forget the click, which it might otherwise join with the next.
		await this.send("WebDriver:ReleaseActions");
	}

	stroke(pointerType, points) {
		const moves = points.map(({ x, y }) => ({ type: "pointerMove", x: Math.round(x), y: Math.round(y) }));
		const actions = [moves[0], { type: "pointerDown", button: 0 }, ...moves.slice(1), { type: "pointerUp", button: 0 }];

		return this.act({ type: "pointer", id: pointerType, parameters: { pointerType }, actions });
	}

	key(chord) {
		const values = chord.split(/\+(?=.)/).map((name) => KEYS[name] ?? name);
		const each = (type) => values.map((value) => ({ type, value }));

		return this.act({ type: "key", id: "keys", actions: [...each("keyDown"), ...each("keyUp").reverse()] });
	}
}

module.exports = { Firefox };
