// The strip of activity over time, and the choice of ranges on it by pointer and keyboard.
"use strict";
/* exported Strip */

const AXIS_HEIGHT = 16;
const MIN_BAR_WIDTH = 2;
/** Bars grow until they hold this many cells on average, or until there are only so many. */
const CELLS_PER_BAR = 8;
const MIN_BARS = 150;
const TICK_SPACING = 90;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const DAY = 86400;
/** In pixels: how near an edge can be grabbed, and how far a click may slip. */
const GRIP = 5;

/**
 * The cost in each column.
 * @typedef {object} Activity
 * @property {string} unit
 * @property {number} cells
 * @property {Float64Array} all
 * @property {Float64Array} zoomed of the stacks in the zoom, as are the next two
 * @property {Float64Array | null} waiting
 * @property {Float64Array | null} notable of the matches or, without a search, of bursts
 * @property {boolean} searched
 */

/** @typedef {"range" | "base"} Side */

class Strip {
	/**
	 * @param {Timeline} timeline
	 * @param {Address} address
	 */
	constructor(timeline, address) {
		this.timeline = timeline;
		this.address = address;
		this.canvas = byId("strip-canvas", HTMLCanvasElement);
		/** @type {Activity | null} */
		this.activity = null;
		/** @type {Bar[]} */
		this.bars = [];
		/** @type {Bar | null} */
		this.hovered = null;
		this.span = timeline.whole;
		this.width = 0;
		/** @type {Record<Side, Columns | null>} */
		this.chosen = { range: null, base: null };
		this.comparing = false;
		/** @type {Side} what dragging and the keys choose */
		this.side = "range";
		/** @type {{side: Side, anchor: Columns, x: number, moved: boolean} | null} */
		this.drag = null;
		this.listen();
	}

	listen() {
		const { canvas } = this;

		canvas.addEventListener("pointerdown", (event) => this.startDrag(event));
		canvas.addEventListener("pointermove", (event) => this.movePointer(event));
		canvas.addEventListener("pointerup", () => this.endDrag(true));
		canvas.addEventListener("pointercancel", () => this.endDrag(false));
		canvas.addEventListener("pointerleave", () => {
			this.hovered = null;
			this.draw();
		});
		onClick("peak", () => this.nextPeak());
		onClick("compare", () => this.toggleComparison());
		onClick("enlarge", () => this.toggleSpan());
		onClick("whole", () => {
			this.clear();
			canvas.focus();
		});
		for (const side of /** @type {Side[]} */ (["range", "base"])) {
			onClick(`side-${side}`, () => {
				this.side = side;
				this.showControls();
			});
		}
		new ResizeObserver(() => this.layOut()).observe(canvas);
	}

	/** @param {Activity} activity */
	show(activity) {
		const { timeline, address: { state } } = this;
		const range = timeline.parse(state.range);

		this.activity = activity;
		this.span = timeline.parse(state.span) ?? timeline.whole;
		this.chosen = { range, base: range && timeline.parse(state.base) };
		this.comparing = range !== null && (this.chosen.base !== null || state.base === "rest");
		if (!this.comparing)
			this.side = "range";
		this.showControls();
		this.layOut();
	}

	showControls() {
		const { chosen: { range }, comparing, activity, address: { state } } = this;
		const enlarged = this.span.end - this.span.first < this.timeline.count;

		byId("compare", HTMLButtonElement).disabled = !range;
		byId("enlarge", HTMLButtonElement).disabled = !range && !enlarged;
		byId("whole", HTMLButtonElement).disabled = !range && !enlarged;
		byId("sides", HTMLDivElement).hidden = !comparing;
		byId("burst-legend", HTMLSpanElement).hidden = !activity?.notable?.some(Boolean) || activity.searched;
		setPressed("compare", comparing);
		setPressed("enlarge", enlarged && (!range || state.span === state.range));
		setPressed("side-range", this.side === "range");
		setPressed("side-base", this.side === "base");
	}

	/** @returns {[number, number]} the seconds at the left and the right edge */
	get edges() {
		return [this.timeline.starts[this.span.first], this.timeline.ends[this.span.end - 1]];
	}

	/**
	 * @param {number} time
	 * @returns {number}
	 */
	xOf(time) {
		const [from, to] = this.edges;

		return ((time - from) / (to - from)) * this.width;
	}

	/**
	 * @param {Columns} columns
	 * @returns {[number, number]} their left and right edge
	 */
	extent({ first, end }) {
		return [this.xOf(this.timeline.starts[first]), this.xOf(this.timeline.ends[end - 1])];
	}

	layOut() {
		const { timeline, activity } = this;
		const [from, to] = this.edges;

		this.width = this.canvas.clientWidth;
		if (!activity || !this.width)
			return;
		const filled = (CELLS_PER_BAR * timeline.seconds(timeline.whole)) / (activity.cells || 1);
		const length = Math.max((MIN_BAR_WIDTH * (to - from)) / this.width, Math.min(filled, (to - from) / MIN_BARS));

		this.bars = timeline.bars(this.span, length);
		this.draw();
	}

	draw() {
		const { canvas, activity, bars, chosen, width } = this;

		if (!activity || !width)
			return;
		const height = canvas.clientHeight - AXIS_HEIGHT;
		const context = resetCanvas(canvas, width, canvas.clientHeight);
		const palette = new Palette();
		const peak = Math.max(...bars.map((bar) => rateIn(activity.all, bar)));
		/** @type {[Float64Array | null, string][]} */
		const layers = [
			[activity.all, "root"],
			[activity.zoomed, "native"],
			[activity.waiting, "waiting"],
			[activity.notable, activity.searched ? "mark" : "burst"],
		];

		for (const [series, colour] of layers) {
			context.fillStyle = palette.colour(colour);
			for (const bar of series ? bars : []) {
				const [left, right] = this.extent(bar).map(Math.round);
				const rate = rateIn(series ?? activity.all, bar);
				const tall = rate && Math.max(1, (rate / peak) * (height - 2));

				context.fillRect(left, height - tall, Math.max(MIN_BAR_WIDTH, right - left - Number(right - left > 8)), tall);
			}
		}
		this.drawAxis(context, palette, height);
		if (chosen.base)
			this.drawRange(context, chosen.base, palette.colour("less"), height);
		if (chosen.range)
			this.drawRange(context, chosen.range, this.comparing ? palette.colour("more") : palette.plain("text"), height);
		if (this.hovered && !this.drag)
			this.drawRange(context, this.hovered, palette.plain("faint"), height);
		byId("strip-scale", HTMLSpanElement).textContent = `top: ${rateText(peak, activity.unit)}`;
		this.showCaption(activity);
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Columns} columns
	 * @param {string} colour
	 * @param {number} height
	 */
	drawRange(context, columns, colour, height) {
		const [left, right] = this.extent(columns).map(Math.round);

		context.fillStyle = colour;
		context.globalAlpha = 0.16;
		context.fillRect(left, 0, right - left, height);
		context.globalAlpha = 1;
		if (columns === this.hovered)
			return;
		context.fillRect(left - 1, height, right - left + 2, 3);
		for (const x of [Math.max(left - 1, 0), Math.min(right, this.width - 1)]) {
			if (left <= this.width && right >= 0)
				context.fillRect(x, 0, 1, height);
		}
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Palette} palette
	 * @param {number} y
	 */
	drawAxis(context, palette, y) {
		const { windows, origin } = this.timeline;
		const [from, to] = this.edges;
		const least = ((to - from) * TICK_SPACING) / this.width;
		const power = 10 ** Math.floor(Math.log10(least));
		const step = least <= 1
			? power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10)
			: (TICK_SECONDS.find((seconds) => seconds >= least) ?? Math.ceil(least / DAY) * DAY);
		// Ticks fall on round times of the local day.
		const shift = windows ? origin / 1e3 - 60 * new Date(origin).getTimezoneOffset() : 0;

		context.fillStyle = palette.plain("rule");
		context.fillRect(0, y, this.width, 1);
		context.fillStyle = palette.plain("faint");
		for (let tick = Math.ceil((from + shift) / step); tick * step - shift < to; tick++) {
			const time = tick * step - shift;
			const x = Math.round(this.xOf(time));
			const text = this.timeText(time, step, windows && (time + shift) % DAY < 1);

			context.fillRect(x, y, 1, 5);
			if (x + 4 + context.measureText(text).width < this.width)
				context.fillText(text, x + 4, y + AXIS_HEIGHT / 2 + 2);
		}
	}

	/**
	 * @param {number} time
	 * @param {number} precision in seconds
	 * @param {boolean} [asDate]
	 * @returns {string}
	 */
	timeText(time, precision, asDate = false) {
		const { windows, origin } = this.timeline;
		const decimals = Math.min(6, Math.max(0, Math.ceil(-Math.log10(precision) - 1e-6)));

		if (!windows)
			return `${Number(time.toFixed(decimals))}s`;
		const date = new Date(origin + Math.round(1e3 * time));

		if (asDate)
			return date.toLocaleDateString(undefined, { month: "short", day: "numeric" });
		return date.toLocaleTimeString("en-GB", {
			hour: "2-digit",
			minute: "2-digit",
			second: precision < 60 ? "2-digit" : undefined,
			fractionalSecondDigits: decimals ? 3 : undefined,
		});
	}

	/**
	 * @param {Columns} columns
	 * @returns {string}
	 */
	rangeText(columns) {
		const { starts, ends, windows, count } = this.timeline;
		const [from, to] = [starts[columns.first], ends[columns.end - 1]].map((time) => {
			const day = windows && ends[count - 1] > DAY / 2 ? `${this.timeText(time, 1, true)} ` : "";

			return day + this.timeText(time, windows ? 1 : 1e-3);
		});

		return `${from} to ${to}`;
	}

	/** @param {Activity} activity */
	showCaption({ all, unit }) {
		const { chosen: { range, base }, hovered, timeline } = this;
		const caption = byId("strip-caption", HTMLSpanElement);
		let text = "Drag to choose a range of time";

		if (hovered && !this.drag)
			text = `${this.rangeText(hovered)}: ${rateText(rateIn(all, hovered), unit)}`;
		else if (range && (base || this.comparing))
			text = `${this.rangeText(range)} against ${base ? this.rangeText(base) : "the rest"}, per second`;
		else if (range)
			text = `${this.rangeText(range)} (${amountText(timeline.seconds(range), "seconds")} recorded)`;
		if (caption.textContent !== text)
			caption.textContent = text;
	}

	/**
	 * @param {number} x
	 * @returns {Bar} the nearest
	 */
	barAt(x) {
		/** @param {Bar} bar */
		const distance = (bar) => {
			const [left, right] = this.extent(bar);

			return Math.max(left - x, x - right);
		};

		return this.bars.reduce((best, bar) => (distance(bar) < distance(best) ? bar : best));
	}

	/**
	 * @param {number} x
	 * @returns {{side: Side, anchor: Columns} | null} if an edge is there, the column at the other one
	 */
	gripAt(x) {
		for (const side of /** @type {Side[]} */ (["range", "base"])) {
			const columns = this.chosen[side];
			const [left, right] = columns ? this.extent(columns).map((edge) => Math.abs(edge - x)) : [];

			if (columns && Math.min(left, right) <= GRIP) {
				const first = left < right ? columns.end - 1 : columns.first;

				return { side, anchor: { first, end: first + 1 } };
			}
		}
		return null;
	}

	/** @param {PointerEvent} event */
	startDrag({ offsetX: x, button, shiftKey, pointerId, isPrimary }) {
		if (button || !isPrimary)
			return;
		const side = shiftKey && this.chosen.range ? "base" : this.side;

		this.canvas.setPointerCapture(pointerId);
		this.drag = { side, anchor: this.barAt(x), ...(shiftKey ? null : this.gripAt(x)), x, moved: false };
	}

	/** @param {PointerEvent} event */
	movePointer({ offsetX: x }) {
		const { drag } = this;
		const bar = this.barAt(x);

		if (!drag) {
			this.hovered = bar;
			this.canvas.style.cursor = this.gripAt(x) ? "ew-resize" : "";
		} else if ((drag.moved ||= Math.abs(x - drag.x) >= MIN_BAR_WIDTH)) {
			this.chosen[drag.side] = {
				first: Math.min(bar.first, drag.anchor.first),
				end: Math.max(bar.end, drag.anchor.end),
			};
		}
		this.draw();
	}

	/** @param {boolean} keep */
	endDrag(keep) {
		const { drag, activity } = this;

		if (!drag || !activity)
			return;
		this.drag = this.hovered = null;
		if (keep)
			this.choose(drag.side, (drag.moved && this.chosen[drag.side]) || this.barAt(drag.x));
		this.show(this.activity ?? activity);
	}

	/**
	 * @param {Side} side
	 * @param {Columns} columns
	 * @param {string} [gesture]
	 */
	choose(side, columns, gesture) {
		this.hovered = null;
		this.address.change({ [side]: this.timeline.format(columns) }, gesture);
	}

	clear() {
		this.address.change({ range: "", base: "", span: "" });
	}

	toggleComparison() {
		if (!this.chosen.range)
			return;
		this.side = "base";
		this.address.change({ base: this.comparing ? "" : "rest" });
	}

	toggleSpan() {
		const { range, span } = this.address.state;

		this.address.change({ span: span === range ? "" : range });
	}

	nextPeak() {
		const { activity, timeline } = this;

		if (!activity)
			return;
		const { zoomed, waiting, notable, searched } = activity;
		const running = waiting && zoomed.map((cost, i) => cost - waiting[i]);
		const series = [searched ? null : (running ?? zoomed), notable].filter((one) => one !== null);
		const peaks = findPeaks(timeline, this.bars, series);
		const now = peaks.findIndex((peak) => timeline.format(peak) === this.address.state.range);

		if (peaks.length)
			this.choose("range", peaks[(now + 1) % peaks.length], "peak");
		else
			byId("strip-caption", HTMLSpanElement).textContent = "Nothing stands out";
	}

	/**
	 * The arrows move the range by a bar, or with Shift its end alone. The page keys move it by ten.
	 * @param {KeyboardEvent} event
	 * @returns {boolean} whether it meant anything here
	 */
	press({ key, shiftKey }) {
		const { bars, side } = this;
		const columns = this.chosen[side];
		const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -bars.length, End: bars.length }[key];

		if (key === "Escape" && (this.drag || this.chosen.range)) {
			if (this.drag)
				this.endDrag(false);
			else
				this.clear();
			return true;
		}
		if (!step)
			return false;
		let [from, to] = [0, 0];

		if (columns) {
			from = Math.max(0, bars.findLastIndex((bar) => bar.first <= columns.first));
			to = Math.max(from, bars.findLastIndex((bar) => bar.first < columns.end));
		}
		if (columns || Math.abs(step) > 1) {
			const shift = Math.max(shiftKey ? from - to : -from, Math.min(step, bars.length - 1 - to));

			from += shiftKey ? 0 : shift;
			to += shift;
		}
		this.choose(side, { first: bars[from].first, end: bars[to].end }, `keys of the ${side}`);
		return true;
	}
}
