// Writes a small pprof file with script frames, whose every figure is known.
// Usage: node script_profile.js [FOLDER [MAIN_SCRIPT]] > FILE
"use strict";
const { writeProfile } = require("./write_pprof.js");

const APP = process.argv[2] ?? "/srv";
const MAIN = `${APP}/${process.argv[3] ?? "app.x"}`;
const MAPPINGS = {
	vm: [0x400000, "/usr/bin/vm"],
	libc: [0x700000, "/usr/lib/libc.so.6"],
	zip: [0x800000, "/usr/lib/zip.so"],
	kernel: [0x900000, "[kernel.kallsyms]"],
	script: [0x6300000000000000n, "[lang]"],
};
const ROOT = `libc:start:0 vm:main:0 vm:eval:1+dispatch:2 script:<module>@${MAIN}:9`;
const WORK = `script:work@${MAIN}`;
const STACKS = [
	[30, `${ROOT} ${WORK}:3`],
	[10, `${ROOT} vm:call:0 vm:eval:1 ${WORK}:3`],
	[20, `${ROOT} ${WORK}:4 vm:call:0 zip:deflate:0`],
	[15, `${ROOT} vm:call:0 zip:walk:0 vm:eval:1 script:main@${MAIN}:6 vm:call:0 kernel:fault:0`],
	[8, `${ROOT} vm:eval:1 script:<module>@${APP}/shop/models.x:1`],
	[6, `${ROOT} vm:eval:1 script:<module>@${APP}/blog/models.x:1`],
	[1, `${ROOT} vm:eval:1 script:<module>@hostile:1`],
	[5, "libc:start:0 vm:main:0 vm:init:0"],
	[3, `:[truncated]:0 vm:eval:1 ${WORK}:3`],
	[2, `:[truncated]:0 ${WORK}:3`],
];

writeProfile(MAPPINGS, STACKS.map(([count, stack]) => [count, 7, "vm", "", stack]), {
	comments: ["#ktally: interpreter: /usr/bin/vm"],
});
