// The flame graph: drawing, and moving through it by pointer and keyboard. The canvas is only as
// large as the window, however deep the stacks are.
"use strict";
/* exported FlameGraph */

const ROW_HEIGHT = 20;
const TEXT_PADDING = 5;
const CALLERS_IN_VIEW = 3;
/** A frame with at least this share of the width says little more than its caller does. */
const FULL_BAR = 0.85;
/** Narrower frames are drawn as one bar with their siblings. */
const MIN_WIDTH = 1;
/** A match is marked at least this wide, and stepping to one makes it at least that wide. */
const MARK_WIDTH = 3;
const READABLE_WIDTH = 40;
const MIN_LABEL_CHARACTERS = 3;
const MAX_LABEL_CHARACTERS = 500;

/** @typedef {{frame: Frame, x: number, width: number, rest: boolean}} Box */
/** @typedef {{depth: number, x: number, width: number, hidden: boolean}} Mark */

/**
 * Shortens a name to fit: first its signature goes, then its outer scopes, and only then its end.
 * @param {Frame} frame
 * @param {number} room in characters
 * @returns {string}
 */
function fitLabel({ label, brief }, room) {
	if (label.length <= room)
		return label;
	let text = brief;
	const scope = text.indexOf("::", text.length - room - 2);
	const start = scope < 0 ? text.lastIndexOf("::") : scope;

	if (text.length > room && start >= 0)
		text = text.slice(start + 2);
	return text.length > room ? `${text.slice(0, room - 1)}…` : text;
}

/**
 * @param {Frame} frame
 * @returns {string}
 */
function statusText({ label, total, slice, inverted, depth }) {
	return `${label}: ${inverted && depth === 1 ? "self " : ""}${costText(total, slice)}`;
}

class FlameGraph {
	/**
	 * @param {Frame} root
	 * @param {(frame: Frame) => void} onZoom asked to zoom; the answer is a call of show()
	 */
	constructor(root, onZoom) {
		this.scroller = byId("graph", HTMLDivElement);
		this.extent = byId("extent", HTMLDivElement);
		this.canvas = byId("canvas", HTMLCanvasElement);
		this.tooltip = byId("tooltip", HTMLDivElement);
		this.status = byId("status", HTMLParagraphElement);
		this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
		this.onZoom = onZoom;
		this.zoomed = root;
		/** @type {Frame | null} the frame under the pointer or the keyboard's cursor */
		this.current = null;
		/** @type {Uint8Array | null} */
		this.marked = null;
		/** @type {Box[][]} by depth, from left to right */
		this.rows = [];
		/** @type {Mark[]} where the matches are */
		this.marks = [];
		this.touched = false;
		this.listen();
	}

	listen() {
		const { canvas, scroller } = this;

		canvas.addEventListener("pointerdown", ({ pointerType }) => (this.touched = pointerType === "touch"));
		canvas.addEventListener("pointermove", (event) => {
			if (event.pointerType !== "touch")
				this.point(this.frameAt(event), event.clientX, event.clientY);
		});
		canvas.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || this.point(null, 0, 0));
		canvas.addEventListener("pointercancel", () => this.point(null, 0, 0));
		canvas.addEventListener("blur", () => this.point(null, 0, 0));
		canvas.addEventListener("keyup", ({ key }) => key === "Tab" && this.moveTo(this.current ?? this.firstInView()));
		canvas.addEventListener("click", (event) => this.click(event));
		scroller.addEventListener("scroll", () => this.draw());
		new ResizeObserver(() => this.layOut()).observe(scroller);
	}

	/**
	 * A finger cannot hover, so its first tap shows the figures and its second zooms. The second
	 * click of a double click would hit whatever the first has brought there.
	 * @param {MouseEvent} event
	 */
	click(event) {
		const frame = this.frameAt(event);

		if (this.touched && frame !== this.current) {
			this.point(frame, event.clientX, event.clientY);
			this.tooltip.append(create("p", "advice", "Tap again to zoom in"));
		} else if (frame && (this.touched || event.detail < 2)) {
			this.onZoom(frame);
		}
	}

	/**
	 * @param {Frame} zoomed
	 * @param {Uint8Array | null} marked
	 */
	show(zoomed, marked) {
		const moved = zoomed !== this.zoomed || !this.rows.length;

		this.zoomed = zoomed;
		this.marked = marked;
		if (moved)
			this.point(null, 0, 0);
		this.layOut();
		if (moved && this.rows.length)
			this.scroller.scrollTop = (this.firstRowOfNote() - CALLERS_IN_VIEW) * ROW_HEIGHT;
	}

	/** @returns {number} the zoomed frame's or, below a long run of full bars, the first fork's */
	firstRowOfNote() {
		const { zoomed, rows, scroller } = this;
		let depth = zoomed.depth;

		while (rows[depth + 1]?.[0].frame.width >= FULL_BAR * zoomed.width)
			depth++;
		return (depth - zoomed.depth) * ROW_HEIGHT > scroller.clientHeight / 2 ? depth : zoomed.depth;
	}

	layOut() {
		const width = this.scroller.clientWidth;
		const scale = width / this.zoomed.width;

		this.rows = [];
		if (!width)
			return;
		this.rows = this.zoomed.path().map((frame) => [{ frame, x: 0, width, rest: false }]);
		for (let row = this.rows[this.zoomed.depth]; ; ) {
			row = row.flatMap((box) => (box.rest ? [] : this.boxesBelow(box, scale)));
			if (!row.length)
				break;
			this.rows.push(row);
		}
		this.extent.style.height = `${this.rows.length * ROW_HEIGHT}px`;
		this.marks = this.rows.flat().flatMap((box) => this.marksOf(box, scale));
		this.draw();
	}

	/**
	 * @param {Box} box
	 * @param {number} scale
	 * @returns {Mark[]} the box if it matches, or the places in a bar of narrow frames that hold a match
	 */
	marksOf({ frame, x, width, rest }, scale) {
		const { marked } = this;
		const { depth } = frame;
		const marks = [];

		if (!marked || !rest)
			return marked?.[frame.name] ? [{ depth, x, width, hidden: false }] : [];
		for (const sibling of frame.parent?.children ?? []) {
			const left = x + (sibling.offset - frame.offset) * scale;

			if (left >= (marks.at(-1)?.x ?? x - MARK_WIDTH) + MARK_WIDTH - 1e-6 && sibling.holds(marked))
				marks.push({ depth, x: left, width: 0, hidden: true });
		}
		return marks;
	}

	/**
	 * @param {Box} box
	 * @param {number} scale
	 * @returns {Box[]}
	 */
	boxesBelow({ frame: parent }, scale) {
		const last = parent.children.at(-1);
		const boxes = [];

		for (const frame of parent.children) {
			const x = (frame.offset - this.zoomed.offset) * scale;
			const rest = frame.width * scale < MIN_WIDTH;
			const width = rest && last ? last.offset + last.width - frame.offset : frame.width;

			boxes.push({ frame, x, width: width * scale, rest });
			if (rest)
				break;
		}
		return boxes;
	}

	draw() {
		const { canvas, context, scroller } = this;
		const { clientWidth: width, clientHeight: height, scrollTop } = scroller;
		const palette = new Palette();
		const first = Math.floor(scrollTop / ROW_HEIGHT);

		resetCanvas(canvas, width, height);
		canvas.style.height = `${height}px`;
		const characterWidth = context.measureText("m").width;

		for (const row of this.rows.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 1)) {
			for (const box of row)
				this.drawBox(box, box.frame.depth * ROW_HEIGHT - scrollTop, palette, characterWidth);
		}
		this.drawMarks(palette, width, height, scrollTop);
	}

	/**
	 * Shows the matches that would be missed: narrow ones by a tick, and those above or below the
	 * window by a line along its edge.
	 * @param {Palette} palette
	 * @param {number} right
	 * @param {number} bottom
	 * @param {number} scrollTop
	 */
	drawMarks(palette, right, bottom, scrollTop) {
		const { context } = this;

		context.globalAlpha = 1;
		context.fillStyle = palette.colour("mark");
		for (const { depth, x, width, hidden } of this.marks) {
			const y = depth * ROW_HEIGHT - scrollTop;
			const left = Math.min(x, right - MARK_WIDTH);

			if (y < -ROW_HEIGHT / 2 || y > bottom - ROW_HEIGHT / 2)
				context.fillRect(left, y < 0 ? 0 : bottom - MARK_WIDTH - 1, Math.max(width, MARK_WIDTH), MARK_WIDTH + 1);
			else if (hidden || width < MARK_WIDTH + 1)
				context.fillRect(left, y, MARK_WIDTH, ROW_HEIGHT - 1);
		}
	}

	/**
	 * @param {Box} box
	 * @param {Palette} palette
	 * @returns {string}
	 */
	colourOf({ frame, rest }, palette) {
		if (rest)
			return palette.colour("root");
		if (this.marked?.[frame.name])
			return palette.colour("match");
		if (frame.slice.diff)
			return palette.change(frame.total);
		return palette.colour(frame.kind, frame.parent ? hashOf(frame.label.slice(0, 64)) / 2 ** 31 - 1 : 0);
	}

	/**
	 * @param {Box} box
	 * @param {number} y
	 * @param {Palette} palette
	 * @param {number} characterWidth
	 */
	drawBox(box, y, palette, characterWidth) {
		const { context } = this;
		const { frame, x } = box;
		const width = box.width - Math.min(1, box.width / 3);
		const faded = this.marked ? !this.marked[frame.name] : frame.depth < this.zoomed.depth;
		const room = Math.floor((width - 2 * TEXT_PADDING) / characterWidth);

		context.globalAlpha = faded ? 0.45 : 1;
		context.fillStyle = this.colourOf(box, palette);
		context.beginPath();
		context.roundRect(x, y, width, ROW_HEIGHT - 1, width > 6 ? 2.5 : 0);
		context.fill();
		if (frame.total.waiting && frame.parent && !box.rest && !this.marked?.[frame.name]) {
			const waiting = width * Math.min(1, frame.total.waiting / frame.total.value);

			context.save();
			context.clip();
			context.clearRect(x, y, waiting, ROW_HEIGHT);
			context.fillStyle = palette.colour("waiting");
			context.fillRect(x, y, waiting, ROW_HEIGHT);
			context.restore();
		}
		context.globalAlpha = faded ? 0.7 : 1;
		context.fillStyle = context.strokeStyle = palette.colour("label");
		if (frame === this.current && !box.rest) {
			context.lineWidth = 2;
			context.strokeRect(x + 1, y + 1, Math.max(width - 2, 0.5), ROW_HEIGHT - 3);
		}
		if (room >= MIN_LABEL_CHARACTERS && !box.rest)
			this.drawLabel(box, y + ROW_HEIGHT / 2, Math.min(room, MAX_LABEL_CHARACTERS));
	}

	/**
	 * The name, and the share too where there is room.
	 * @param {Box} box
	 * @param {number} y
	 * @param {number} room in characters
	 */
	drawLabel({ frame, x, width }, y, room) {
		const { context } = this;
		const { slice } = frame;
		const share = percentText(shareOf(frame.total, slice), slice.diff);
		const text = fitLabel(frame, room);

		context.textAlign = "left";
		context.fillText(text, x + TEXT_PADDING, y, width - 2 * TEXT_PADDING);
		if (text.length + share.length + 3 <= room) {
			context.globalAlpha *= 0.7;
			context.textAlign = "right";
			context.fillText(share, x + width - 1 - TEXT_PADDING, y);
		}
	}

	/**
	 * @param {MouseEvent} event
	 * @returns {Frame | null}
	 */
	frameAt({ offsetX, offsetY }) {
		const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
		const box = row?.find(({ x, width }) => offsetX >= x && offsetX < x + width);

		if (!box?.rest)
			return box?.frame ?? null;
		const offset = this.zoomed.offset + (offsetX / this.scroller.clientWidth) * this.zoomed.width;

		return box.frame.parent?.children.findLast((frame) => frame.offset <= offset) ?? null;
	}

	/**
	 * Makes a frame the current one, with its tooltip near a point of the window.
	 * @param {Frame | null} frame
	 * @param {number} x
	 * @param {number} y
	 */
	point(frame, x, y) {
		const { tooltip } = this;

		if (frame !== this.current) {
			this.current = frame;
			this.status.textContent = frame ? statusText(frame) : "";
			tooltip.replaceChildren(...(frame ? describeFrame(frame) : []));
			tooltip.hidden = !frame;
			this.draw();
		}
		const { offsetWidth: width, offsetHeight: height } = tooltip;
		const left = Math.max(8, Math.min(x + 14, innerWidth - width - 8));
		const top = y + 18 + height < innerHeight ? y + 18 : Math.max(8, y - height - 14);

		tooltip.style.translate = `${left}px ${top}px`;
	}

	/** @param {Frame} frame */
	reveal(frame) {
		const { scroller } = this;
		const y = frame.depth * ROW_HEIGHT;
		const lowest = y + 2 * ROW_HEIGHT - scroller.clientHeight;

		scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, lowest), y - ROW_HEIGHT);
	}

	/**
	 * Moves the keyboard's cursor.
	 * @param {Frame} frame
	 */
	moveTo(frame) {
		const { left, top, width } = this.canvas.getBoundingClientRect();
		const share = Math.max(0, (frame.offset - this.zoomed.offset) / this.zoomed.width);

		this.reveal(frame);
		const y = (frame.depth + 0.5) * ROW_HEIGHT - this.scroller.scrollTop;

		this.point(frame, left + share * width, top + y);
	}

	/** @returns {Frame} where the keyboard's cursor starts, so that the graph need not scroll */
	firstInView() {
		const { zoomed, rows, scroller: { scrollTop, clientHeight } } = this;
		const first = scrollTop ? Math.ceil(scrollTop / ROW_HEIGHT) + 1 : 0;
		const last = Math.floor((scrollTop + clientHeight) / ROW_HEIGHT) - 2;

		return zoomed.depth >= first && zoomed.depth <= last ? zoomed : (rows[first]?.[0].frame ?? zoomed);
	}

	/**
	 * @param {Frame} frame
	 * @returns {Frame} the present zoom if the frame can be read in it, or else the widest where it can
	 */
	zoomToRead(frame) {
		const path = frame.path();
		/** @param {Frame} zoomed */
		const suits = (zoomed) => (frame.width / zoomed.width) * this.scroller.clientWidth >= READABLE_WIDTH;

		return path.includes(this.zoomed) && suits(this.zoomed) ? this.zoomed : (path.find(suits) ?? frame);
	}

	/**
	 * @param {Frame} frame
	 * @param {number} step 1 or -1
	 * @returns {Frame | undefined} its sibling or, past the last one, its cousin
	 */
	beside(frame, step) {
		const siblings = frame.depth > this.zoomed.depth ? (frame.parent?.children ?? []) : [];
		const row = this.rows[frame.depth] ?? [];
		const cousin = step > 0
			? row.find((box) => box.frame.offset > frame.offset)
			: row.findLast((box) => box.frame.offset < frame.offset);

		return siblings[siblings.indexOf(frame) + step] ?? cousin?.frame;
	}

	/**
	 * @param {string} key
	 * @returns {boolean} whether it meant anything here
	 */
	press(key) {
		const from = this.current ?? this.firstInView();
		/** @type {Record<string, (() => Frame | null | undefined) | undefined>} */
		const moves = {
			ArrowUp: () => from.parent,
			ArrowDown: () => (from.depth < this.zoomed.depth
				? this.zoomed.path()[from.depth + 1]
				: from.children[0]),
			ArrowLeft: () => this.beside(from, -1),
			ArrowRight: () => this.beside(from, 1),
			Enter: () => from,
		};
		const move = moves[key];

		if (!move)
			return false;
		const to = move() ?? from;

		if (key === "Enter")
			this.onZoom(to);
		this.canvas.focus({ preventScroll: true });
		this.moveTo(to);
		return true;
	}
}
