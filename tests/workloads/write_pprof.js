// Writes pprof files for tests, without ktally's own encoder.
"use strict";

const HOSTILE = "</script><img src=x onerror=alert(1)>\"'&;\n\x1b[31m\u009b\u202e<!--";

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

// A sample is [count, pid, comm, region, stack], and a stack lists its frames from the root on.
// A frame is "MAPPING:FUNCTION:LINE", with "+FUNCTION:LINE" for each call inlined into it.
// A function is NAME or NAME@FILE. The word "hostile" stands for HOSTILE.
// A sample may go on with its time, and with how long it has waited until then, in milliseconds.
function writeProfile(mappings, samples, { start = 1900000000, seconds = 2, comments = [] }) {
	const waits = samples.some((sample) => sample[6]);
	const strings = [""], functions = [""], frames = [""];
	const text = (field, value) => number(field, idIn(strings, value));
	const out = [
		bytes(1, text(1, "samples"), text(2, "count")),
		bytes(1, text(1, "cpu"), text(2, "nanoseconds")),
		...(waits ? ["off_cpu", "wall"] : []).map((name) => bytes(1, text(1, name), text(2, "nanoseconds"))),
		number(9, BigInt(start) * 1000000000n),
		number(10, seconds * 1e9),
		...["ktally: all losses and cut stacks are marked", ...comments].map((comment) => text(13, comment)),
	];

	for (const [count, pid, comm, region, stack, time, waited = 0] of samples) {
		const cpu = waited ? 0 : count * 1e7;

		out.push(bytes(2,
			...stack.split(" ").reverse().map((frame) => number(1, idIn(frames, frame))),
			number(2, count), number(2, cpu),
			waits ? [...number(2, waited * 1e6), ...number(2, waited * 1e6 + cpu)] : [],
			time ? bytes(3, text(1, "timestamp_ns"), number(3, time * 1e6)) : [],
			bytes(3, text(1, "pid"), number(3, pid)),
			bytes(3, text(1, "comm"), text(2, comm)),
			bytes(3, text(1, "tid"), number(3, pid + Number(region === "us"))),
			region ? bytes(3, text(1, "region"), text(2, region)) : []));
	}
	Object.values(mappings).forEach(([address, path], i) => out.push(bytes(3,
		number(1, i + 1), number(2, address), number(3, BigInt(address) + 0x10000n), number(4, 0x1000), text(5, path))));
	frames.slice(1).forEach((frame, i) => {
		const mapping = frame.split(":")[0];
		const calls = frame.slice(mapping.length + 1).split("+").reverse().map((call) => call.split(":"));

		out.push(bytes(4,
			number(1, i + 1), number(2, Object.keys(mappings).indexOf(mapping) + 1),
			number(3, mapping ? BigInt(mappings[mapping][0]) + BigInt(calls[0][0] ? i : 0x234) : 0),
			...calls.filter(([name]) => name).map(([name, line]) => bytes(4,
				number(1, idIn(functions, name.includes("@") || !Number(line) ? name : `${name}@src/${name}.c`)), number(2, line)))));
	});
	functions.slice(1).forEach((entry, i) => {
		const [name, file] = [...entry.split("@"), ""].map((part) => (part === "hostile" ? HOSTILE : part));

		out.push(bytes(5, number(1, i + 1), text(2, name), text(4, file)));
	});
	out.push(...strings.map((string) => bytes(6, [...Buffer.from(string)])));
	process.stdout.write(Buffer.from(out.flat()));
}

module.exports = { HOSTILE, bytes, idIn, number, writeProfile };
