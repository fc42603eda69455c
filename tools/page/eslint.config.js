"use strict";
const js = require("@eslint/js");

const AS_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "write"];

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
		files: ["tests/**", "tools/**"],
		languageOptions: {
			sourceType: "commonjs",
			globals: { process: "readonly", console: "readonly", performance: "readonly" },
		},
	},
];
