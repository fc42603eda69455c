// The sortable table of functions.
"use strict";
/* exported FunctionTable */

const ROWS_AT_A_TIME = 200;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {boolean} numeric
 * @property {(a: FunctionCost, b: FunctionCost) => number} compare in the order that is wanted first
 * @property {(row: FunctionCost) => HTMLTableCellElement} cell
 */

class FunctionTable {
	/**
	 * @param {Slice} slice
	 * @param {(name: string) => void} onChoose
	 */
	constructor(slice, onChoose) {
		this.slice = slice;
		this.onChoose = onChoose;
		/** @type {FunctionCost[] | null} */
		this.functions = null;
		/** @type {Uint8Array | null} */
		this.marked = null;
		this.limit = ROWS_AT_A_TIME;
		this.columns = this.makeColumns();
		this.sorted = this.columns[0];
		this.reversed = false;
		this.headings = this.columns.map((column) => this.makeHeading(column));
		byId("columns", HTMLTableRowElement).replaceChildren(...this.headings);
		this.more = byId("more", HTMLButtonElement);
		this.more.addEventListener("click", () => {
			this.limit *= 2;
			this.draw();
		});
	}

	/** @returns {Column[]} */
	makeColumns() {
		const { strings, diff } = this.slice.profile.data;

		return [
			this.costColumn(diff ? "Self change" : "Self", (row) => row.self),
			this.costColumn(diff ? "Total change" : "Total", (row) => row.total),
			{
				title: "Function",
				numeric: false,
				compare: (a, b) => strings[a.name].localeCompare(strings[b.name]),
				cell: (row) => {
					const button = create("button", row.site.kind, strings[row.name]);

					button.title = [strings[row.name], row.site.file].join("\n").trim();
					button.addEventListener("click", () => this.onChoose(strings[row.name]));
					return create("td", "function", button);
				},
			},
			{
				title: "Binary",
				numeric: false,
				compare: (a, b) => a.site.binary.localeCompare(b.site.binary),
				cell: (row) => create("td", "binary", row.site.binary),
			},
		];
	}

	/**
	 * @param {string} title
	 * @param {(row: FunctionCost) => Cost} costOf
	 * @returns {Column}
	 */
	costColumn(title, costOf) {
		return {
			title,
			numeric: true,
			compare: (a, b) => Math.abs(changeOf(costOf(b))) - Math.abs(changeOf(costOf(a))),
			cell: (row) => {
				const { unit, diff } = this.slice;
				const share = shareOf(costOf(row), this.slice);
				const cell = create(
					"td",
					`cost ${diff ? (share > 0 ? "more" : "less") : "native"}`,
					create("span", "", amountText(changeOf(costOf(row)), unit, diff)),
					create("span", "share", percentText(share, diff)),
					create("span", "bar"),
				);

				cell.title = costText(costOf(row), this.slice);
				cell.style.setProperty("--share", `${100 * Math.abs(share)}%`);
				return cell;
			},
		};
	}

	/**
	 * @param {Column} column
	 * @returns {HTMLTableCellElement}
	 */
	makeHeading(column) {
		const button = create("button", "", column.title);

		button.addEventListener("click", () => {
			this.reversed = column === this.sorted && !this.reversed;
			this.sorted = column;
			this.draw();
		});
		return create("th", column.numeric ? "cost" : column.title.toLowerCase(), button);
	}

	/**
	 * @param {Slice} slice
	 * @param {Uint8Array | null} marked
	 */
	show(slice, marked) {
		if (slice !== this.slice)
			this.functions = null;
		this.slice = slice;
		this.marked = marked;
		this.limit = ROWS_AT_A_TIME;
		this.draw();
	}

	draw() {
		const { sorted, reversed, marked, columns } = this;
		const order = reversed ? -1 : 1;
		const rows = (this.functions ??= this.slice.functions())
			.filter((row) => !marked || marked[row.name])
			.sort((a, b) => order * sorted.compare(a, b) || columns[1].compare(a, b));
		const body = byId("rows", HTMLTableSectionElement);

		this.headings.forEach((heading, i) => {
			const direction = sorted.numeric === reversed ? "ascending" : "descending";

			heading.setAttribute("aria-sort", columns[i] === sorted ? direction : "none");
		});
		body.replaceChildren();
		for (const row of rows.slice(0, this.limit))
			body.append(create("tr", "", ...columns.map((column) => column.cell(row))));
		this.more.hidden = rows.length <= this.limit;
		this.more.textContent = `Show more (${amountText(rows.length - this.limit, "")} left)`;
	}
}
