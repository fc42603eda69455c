// Writes a small pprof file whose every figure is known, without ktally's own encoder.
// Usage: node shop_profile.js [START_SECONDS] > FILE
"use strict";

const HOSTILE = "</script><img src=x onerror=alert(1)>\"'&;\n\x1b[31m\u009b\u202e<!--";
const MAPPINGS = {
	shop: [0x400000, "/opt/shop/bin/shop"],
	libc: [0x700000, "/usr/lib/libc.so.6"],
	jit: [0x800000, "//anon"],
	kernel: [0x900000, "[kernel.kallsyms]"],
};
// A frame is "MAPPING:FUNCTION:LINE", with "+FUNCTION:LINE" for each call inlined into it.
const SAMPLES = [
	[40, 7, "shop", "eu", "shop:main:10 shop:serve:20 shop:parse:30+next_byte:5"],
	[10, 7, "shop", "us", "shop:main:10 shop:serve:20 shop:parse:31"],
	[20, 7, "shop", "eu", "shop:main:10 shop:serve:21 shop:walk:40 shop:walk:41 shop:walk:41 libc:malloc:0"],
	[10, 7, "shop", "us", "shop:main:10 shop:serve:22 libc:write:0 kernel:vfs_write:0"],
	[8, 9, "worker", "", "shop:main:11 jit:render:0 libc:malloc:0"],
	[4, 9, "worker", "", ":[truncated]:0 libc::0"],
	[3, 11, HOSTILE, HOSTILE, "shop:main:12 shop:hostile:1"],
	[5, 7, "shop", "", ":[lost]:0"],
];

function varint(number) {
	const bytes = [];
	let rest = BigInt(number);

	for (; rest > 127n; rest >>= 7n)
		bytes.push(Number(rest & 127n) | 128);
	return [...bytes, Number(rest)];
}

const number = (field, value) => [...varint(field << 3), ...varint(value)];
const bytes = (field, ...parts) => [field << 3 | 2, ...varint(parts.flat().length), ...parts.flat()];
const idIn = (list, item) => (list.includes(item) ? list.indexOf(item) : list.push(item) - 1);
const strings = [""], functions = [""], frames = [""];
const text = (field, value) => number(field, idIn(strings, value));
const out = [
	bytes(1, text(1, "samples"), text(2, "count")),
	bytes(1, text(1, "cpu"), text(2, "nanoseconds")),
	number(9, BigInt(process.argv[2] ?? 1900000000) * 1000000000n),
	number(10, 2e9),
	text(13, "ktally: all losses and cut stacks are marked"),
];

for (const [count, pid, comm, region, stack] of SAMPLES) {
	out.push(bytes(2,
		...stack.split(" ").reverse().map((frame) => number(1, idIn(frames, frame))),
		number(2, count), number(2, count * 1e7),
		bytes(3, text(1, "pid"), number(3, pid)),
		bytes(3, text(1, "comm"), text(2, comm)),
		bytes(3, text(1, "tid"), number(3, pid + Number(region === "us"))),
		region ? bytes(3, text(1, "region"), text(2, region)) : []));
}
Object.values(MAPPINGS).forEach(([start, path], i) => out.push(bytes(3,
	number(1, i + 1), number(2, start), number(3, start + 0x10000), number(4, 0x1000), text(5, path))));
frames.slice(1).forEach((frame, i) => {
	const mapping = frame.split(":")[0];
	const calls = frame.slice(mapping.length + 1).split("+").reverse().map((call) => call.split(":"));

	out.push(bytes(4,
		number(1, i + 1), number(2, Object.keys(MAPPINGS).indexOf(mapping) + 1),
		number(3, mapping ? MAPPINGS[mapping][0] + (calls[0][0] ? i : 0x234) : 0),
		...calls.filter(([name]) => name).map(([name, line]) => bytes(4,
			number(1, idIn(functions, `${name}:${Number(line) ? `src/${name}.c` : ""}`)), number(2, line)))));
});
functions.slice(1).forEach((entry, i) => {
	const [name, file] = entry.split(":");

	out.push(bytes(5, number(1, i + 1), text(2, name === "hostile" ? HOSTILE : name), text(4, file)));
});
out.push(...strings.map((string) => bytes(6, [...Buffer.from(string)])));
process.stdout.write(Buffer.from(out.flat()));
