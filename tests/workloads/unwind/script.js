// JavaScript that is called by node's C++, and calls V8's builtins and C++ in turn.
'use strict';

const seconds = Number(process.argv[2]);

function churn() {
	const rows = [];
	for (let i = 0; i < 2000; i++)
		rows.push({ id: i, name: `row ${(i * 7919) % 2003}` });
	rows.sort((a, b) => (a.name < b.name ? -1 : 1));
	return JSON.parse(JSON.stringify(rows)).filter((row) => /1\d+3/.test(row.name)).length;
}

function round() {
	churn();
	if (process.cpuUsage().user < seconds * 1e6)
		setImmediate(round);
}

setImmediate(round);
