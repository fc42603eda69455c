// The sortable table of functions.
"use strict";
/* exported FunctionTable */

const ROWS_AT_A_TIME = 200;

/**
 * @typedef {object} Column
 * @property {string} key its name in the address
 * @property {string} title
 * @property {string} className
 * @property {(a: FunctionCost, b: FunctionCost) => number} compare in the order that is wanted first
 * @property {(row: FunctionCost) => (string | Node)[]} content
 */

class FunctionTable {
	/**
	 * @param {Frame} scope
	 * @param {Address} address
	 * @param {(name: string) => void} onChoose
	 */
	constructor(scope, address, onChoose) {
		/** The frame whose stacks count. */
		this.scope = scope;
		this.address = address;
		this.onChoose = onChoose;
		/** @type {FunctionCost[] | null} */
		this.functions = null;
		/** @type {FunctionCost[]} those that match the search, in order */
		this.rows = [];
		/** @type {Column[]} */
		this.columns = [];
		this.body = byId("rows", HTMLTableSectionElement);
		this.more = byId("more", HTMLButtonElement);
		this.more.addEventListener("click", () => {
			const shown = this.body.rows.length;

			this.addRows(shown);
			this.body.rows[shown].querySelector("button")?.focus();
		});
	}

	/** @returns {Column[]} */
	makeColumns() {
		const { strings } = this.scope.slice.profile.data;

		return [
			...this.costColumns("self", "Self"),
			...this.costColumns("total", "Total"),
			{
				key: "function",
				title: "Function",
				className: "function",
				compare: (a, b) => strings[a.name].localeCompare(strings[b.name]),
				content: (row) => [this.nameCell(row)],
			},
			{
				key: "binary",
				title: "Binary",
				className: "binary",
				compare: (a, b) => a.site.binary.localeCompare(b.site.binary),
				content: (row) => [row.site.binary],
			},
		];
	}

	/**
	 * In a difference, colour stands for the change alone.
	 * @param {FunctionCost} row
	 * @returns {HTMLElement}
	 */
	nameCell({ name, site, self, total }) {
		const { diff, profile } = this.scope.slice;
		const label = profile.data.strings[name];
		const colour = diff ? changeClass(weightOf(self) ? self : total) : site.kind;
		const button = createButton(`name ${colour}`, label, () => this.onChoose(label));
		const lines = createButton("lines", "", () => this.address.change({ lines: label }));

		button.title = [label, site.file].join("\n").trim();
		lines.title = lines.ariaLabel = `Lines of ${label}`;
		return create("div", "", button, ...(site.file ? [lines] : []));
	}

	/**
	 * @param {"self" | "total"} key
	 * @param {string} title
	 * @returns {Column[]}
	 */
	costColumns(key, title) {
		const { diff } = this.scope.slice;
		/** @type {(side: "base" | "value", word: string) => Column} */
		const sideColumn = (side, word) => ({
			key: `${key}.${word}`,
			title: `${title} ${word}`,
			className: "side",
			compare: (a, b) => b[key][side] - a[key][side],
			content: (row) => [sliceAmount(row[key][side], this.scope.slice)],
		});

		return [
			...(diff ? [sideColumn("base", "before"), sideColumn("value", "after")] : []),
			{
				key,
				title: diff ? `${title} change` : title,
				className: "cost",
				compare: (a, b) => weightOf(b[key]) - weightOf(a[key]),
				content: (row) => this.costCell(row[key]),
			},
		];
	}

	/**
	 * @param {Cost} cost
	 * @returns {HTMLElement[]}
	 */
	costCell(cost) {
		const { slice } = this.scope;
		const share = shareOf(cost, slice);
		const bar = create("span", `bar ${slice.diff ? changeClass(cost) : "native"}`);

		bar.style.setProperty("--share", `${100 * Math.abs(share)}%`);
		bar.style.setProperty("--waits", `${(100 * cost.waiting) / (slice.total.value || 1)}%`);
		const noise = noiseText(cost, slice);

		return [
			create("span", "amount", sliceAmount(changeOf(cost), slice, slice.diff)),
			create("span", noise && !noise.endsWith("*") ? "share unsure" : "share", percentText(share, slice.diff)),
			...(noise ? [create("span", "noise", noise)] : []),
			bar,
		];
	}

	/**
	 * @param {Column} column
	 * @returns {HTMLTableCellElement}
	 */
	makeHeading({ key, title, className }) {
		const button = create("button", "", title);

		button.addEventListener("click", () =>
			this.address.change({ sort: this.address.state.sort === key ? `-${key}` : key }, "sort"),
		);
		return create("th", className, button);
	}

	/**
	 * @param {Frame} scope
	 * @param {Uint8Array | null} marked
	 * @param {string} sort
	 */
	show(scope, marked, sort) {
		const headings = byId("columns", HTMLTableRowElement);
		const needsColumns = !this.columns.length || scope.slice.diff !== this.scope.slice.diff;

		if (scope !== this.scope)
			this.functions = null;
		this.scope = scope;
		if (needsColumns) {
			this.columns = this.makeColumns();
			headings.replaceChildren(...this.columns.map((column) => this.makeHeading(column)));
			byId("functions", HTMLDivElement).classList.toggle("diff", scope.slice.diff);
		}
		const { columns } = this;
		const order = sort.startsWith("-") ? -1 : 1;
		const sorted = columns.find(({ key }) => key === sort.replace("-", "")) ?? columns[scope.slice.diff ? 2 : 0];
		const isText = ["function", "binary"].includes(sorted.key);
		const direction = isText === order > 0 ? "ascending" : "descending";

		columns.forEach((column, i) => headings.cells[i].setAttribute("aria-sort", column === sorted ? direction : "none"));
		this.rows = (this.functions ??= scope.slice.functions(scope.stacks))
			.filter((row) => !marked || marked[row.name])
			.sort((a, b) => order * sorted.compare(a, b) || weightOf(b.total) - weightOf(a.total));
		this.body.replaceChildren();
		this.addRows(ROWS_AT_A_TIME);
	}

	/** @param {number} count */
	addRows(count) {
		const { body, rows, columns, more } = this;
		const from = body.rows.length;

		for (const row of rows.slice(from, from + count))
			body.append(create("tr", "", ...columns.map(({ className, content }) => create("td", className, ...content(row)))));
		more.hidden = rows.length <= from + count;
		more.textContent = `Show more (${amountText(rows.length - from - count, "")} left)`;
	}
}
