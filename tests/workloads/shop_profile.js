// Writes a small pprof file whose every figure is known.
// Usage: node shop_profile.js [START_SECONDS] > FILE
"use strict";
const { HOSTILE, writeProfile } = require("./write_pprof.js");

const MAPPINGS = {
	shop: [0x400000, "/opt/shop/bin/shop"],
	libc: [0x700000, "/usr/lib/libc.so.6"],
	jit: [0x800000, "//anon"],
	kernel: [0x900000, "[kernel.kallsyms]"],
};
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

writeProfile(MAPPINGS, SAMPLES, { start: process.argv[2] });
