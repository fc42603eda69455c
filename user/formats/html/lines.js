// The panel with the hot lines of one function.
"use strict";
/* exported showLines */

const MAX_LINES = 200;

/**
 * @param {LineCost} line
 * @param {Slice} slice
 * @param {number} largest the weight that fills the bar
 * @returns {HTMLTableRowElement}
 */
function lineRow({ site, self, total, callees }, slice, largest) {
	const { strings, briefs } = slice.profile.data;
	const called = [...callees].sort((a, b) => b[1] - a[1]).map(([name]) => briefs[name] ?? strings[name]);
	const file = site.file.slice(site.file.lastIndexOf("/") + 1);
	const place = create("td", "place", create("span", "", site.line ? `${file}:${site.line}` : "no line"));
	const costs = [self, total].map((cost) => {
		const cell = create("td", "", percentText(shareOf(cost, slice), slice.diff));

		cell.title = costText(cost, slice);
		return cell;
	});
	const row = create("tr", slice.diff ? changeClass(total) : site.kind, place, ...costs);

	if (called.length)
		place.append(create("small", "", ` calls ${called.slice(0, 3).join(", ")}${called.length > 3 ? ", …" : ""}`));
	place.title = `${site.file}\n${place.textContent}`.trim();
	row.style.setProperty("--share", `${(100 * weightOf(total)) / (largest || 1)}%`);
	return row;
}

/**
 * @param {string} label of the function
 * @param {Frame} scope whose stacks count
 */
function showLines(label, scope) {
	const { slice, stacks } = scope;
	const lines = slice.lines(slice.profile.data.strings.indexOf(label), stacks);
	const known = lines.some(({ site }) => site.line);
	const files = [...new Set(lines.map(({ site }) => site.file).filter(Boolean))];
	const notes = [];

	lines.sort((a, b) => weightOf(b.total) - weightOf(a.total) || a.site.line - b.site.line);
	if (!lines.length)
		notes.push("It has no samples in what is shown.");
	else if (!known)
		notes.push("The profile has no lines for it. They come from the binary's debug information.");
	else if (stacks.length < slice.stacks.length)
		notes.push("Only stacks in the zoom count.");
	if (lines.length > MAX_LINES)
		notes.push(`The hottest ${MAX_LINES} of ${lines.length} lines.`);
	byId("lines-title", HTMLHeadingElement).textContent = label;
	byId("lines-file", HTMLParagraphElement).textContent = files.slice(0, 3).join(", ");
	byId("lines-note", HTMLParagraphElement).textContent = notes.join(" ");
	byId("lines-table", HTMLTableElement).hidden = !known;
	byId("lines-rows", HTMLTableSectionElement).replaceChildren(
		...lines.slice(0, MAX_LINES).map((line) => lineRow(line, slice, weightOf(lines[0].total))),
	);
}
