"use strict";
const js = require("@eslint/js");

const AS_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "write"];
const NODE_GLOBALS = ["Buffer", "console", "performance", "process", "URLSearchParams"];
const BROWSER_GLOBALS = ["document", "getComputedStyle", "history", "location", "requestAnimationFrame", "window"];

module.exports = [
	js.configs.recommended,
	{
		rules: {
			"eqeqeq": "error",
			"no-shadow": "error",
			"no-var": "error",
			"prefer-const": "error",
			"strict": ["error", "global"],
		},
	},
	{
		// These files become one script, and tsc checks the names that they share.
		files: ["user/**"],
		languageOptions: { sourceType: "script" },
		rules: {
			"no-undef": "off",
			"no-eval": "error",
			"no-new-func": "error",
			"no-restricted-properties": ["error", ...AS_MARKUP.map((property) => ({ property }))],
		},
	},
	{
		// The tests hand some of their functions to the browser.
		files: ["tests/**", "tools/**"],
		languageOptions: {
			sourceType: "commonjs",
			globals: Object.fromEntries([...NODE_GLOBALS, ...BROWSER_GLOBALS].map((name) => [name, "readonly"])),
		},
	},
];
