// Writes pprof files whose samples have known times.
// Usage: node timed_profile.js minute|wall > FILE
"use strict";
const { writeProfile } = require("./write_pprof.js");

/** The first timestamp, in milliseconds. */
const START = 5000;
const sample = (stack, time, waited) => [1, 7, "shop", "", `shop:main:10 ${stack}`, START + time, waited];

// One thread that is always busy, but compacts from 41.3 to 41.5 s. A second one flushes from 12 to
// 12.2 s.
function minute() {
	const samples = [];

	for (let time = 0; time < 60000; time += 10) {
		const usual = time % 40 ? "shop:serve:20 shop:parse:30" : "shop:serve:21";

		samples.push(sample(time >= 41300 && time < 41500 ? "shop:compact:50" : usual, time));
		if (time >= 12000 && time < 12200)
			samples.push(sample("shop:flush:60", time + 5), sample("shop:flush:61", time + 6));
	}
	return [samples, 60];
}

// Works for a second, and then waits for three.
function wall() {
	const work = Array.from({ length: 100 }, (_, i) => sample("shop:work:20", 10 * i));

	return [[...work, sample("shop:read:30 kernel:schedule:0", 4000, 3000)], 4];
}

const [samples, seconds] = { minute, wall }[process.argv[2]]();

writeProfile({ shop: [0x400000, "/opt/shop/bin/shop"], kernel: [0x900000, "[kernel.kallsyms]"] }, samples, { seconds });
