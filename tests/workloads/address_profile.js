// Usage: node address_profile.js BINARY [FUNCTION FILE] <STACKS
// Writes a pprof file that was recorded just now. A line of input is "COUNT ADDRESS...", with the
// leaf first and addresses in hex, as they were linked. The frames have no names, unless FUNCTION
// is given: then they are in that function and file, and each "address" is a line in decimal.
"use strict";

const { execFileSync } = require("child_process");
const { readFileSync } = require("fs");
const { bytes, idIn, number } = require("./write_pprof.js");

const BASE = 0x550000000000n;
const [binary, name, file] = process.argv.slice(2);
const strings = [""], frames = [""];
const text = (field, value) => number(field, idIn(strings, value));
const out = [
	bytes(1, text(1, process.env.TYPE || "samples"), text(2, process.env.UNIT || "count")),
	number(9, BigInt(Date.now() + 1) * 1000000n),
];

if (name) {
	out.push(bytes(3, number(1, 1), number(3, 1), text(5, binary)));
	out.push(bytes(5, number(1, 1), text(2, name), text(3, name), text(4, file)));
} else {
	const headers = execFileSync("readelf", ["-lnW", binary], { encoding: "utf8" });
	const [offset, address, size] = /LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E/.exec(headers).slice(1).map(BigInt);
	const slack = address % 4096n;

	out.push(bytes(3, number(1, 1), number(2, BASE + address - slack), number(3, BASE + (address + size + 4095n & -4096n)),
		number(4, offset - slack), text(5, binary), text(6, /Build ID: (\w+)|$/.exec(headers)[1] || "")));
}
for (const line of readFileSync(0, "utf8").trim().split("\n")) {
	const [count, ...stack] = line.trim().split(/ +/);

	out.push(bytes(2, ...stack.map((frame) => number(1, idIn(frames, frame))), number(2, count)));
}
frames.slice(1).forEach((frame, i) => out.push(bytes(4, number(1, i + 1), number(2, 1),
	name ? bytes(4, number(1, 1), number(2, frame)) : number(3, BASE + BigInt(`0x${frame}`)))));
out.push(...strings.map((string) => bytes(6, [...Buffer.from(string)])));
process.stdout.write(Buffer.from(out.flat()));
