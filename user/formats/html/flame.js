// The flame graph: drawing, and moving through it by pointer and keyboard. The canvas is only as
// large as the window, however deep the stacks are.
"use strict";
/* exported FlameGraph */

const ROW_HEIGHT = 20;
const TEXT_PADDING = 5;
const CALLERS_IN_VIEW = 3;
/** The share of the width from which a frame tells little more than its caller. */
const FULL_BAR = 0.85;
/** Narrower frames are drawn as one bar with their siblings. */
const MIN_WIDTH = 1;
const MIN_LABEL_CHARACTERS = 3;
const MAX_LABEL_CHARACTERS = 500;

/** @typedef {{frame: Frame, x: number, width: number, rest: boolean}} Box */

/**
 * A number from -1 to 1 that depends on the text alone, to tell neighbours apart.
 * @param {string} text
 * @returns {number}
 */
function shadeOf(text) {
	let hash = 7;

	for (let i = 0; i < Math.min(text.length, 64); i++)
		hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
	return (hash >> 16) / 0x8000;
}

/**
 * A name gives up its signature, then its outer scopes, and only then its end.
 * @param {Frame} frame
 * @param {number} room in characters
 * @returns {string}
 */
function fitLabel({ label, name, slice }, room) {
	if (label.length <= room)
		return label;
	let text = slice.profile.data.briefs[name] ?? label;
	const scope = text.indexOf("::", text.length - room - 2);
	const start = scope < 0 ? text.lastIndexOf("::") : scope;

	if (text.length > room && start >= 0)
		text = text.slice(start + 2);
	return text.length > room ? `${text.slice(0, room - 1)}…` : text;
}

/** The colours of the style sheet, which holds each as hue, saturation and lightness. */
class Palette {
	constructor() {
		this.style = getComputedStyle(document.documentElement);
		/** @type {Map<string, number[]>} */
		this.known = new Map();
	}

	/**
	 * @param {string} name
	 * @returns {number[]}
	 */
	parts(name) {
		let parts = this.known.get(name);

		if (!parts) {
			parts = this.style.getPropertyValue(`--${name}`).trim().split(" ").map(parseFloat);
			this.known.set(name, parts);
		}
		return parts;
	}

	/**
	 * @param {string} name
	 * @param {number} [shade]
	 * @returns {string}
	 */
	colour(name, shade = 0) {
		const [hue, saturation, lightness] = this.parts(name);

		return `hsl(${hue + 5 * shade} ${saturation}% ${lightness + 3 * shade}%)`;
	}

	/**
	 * @param {Cost} cost
	 * @returns {string} the stronger, the more of the frame has changed
	 */
	change(cost) {
		const change = changeOf(cost) / (Math.max(Math.abs(cost.value), Math.abs(cost.base)) || 1);
		const strength = Math.min(1, Math.abs(change)) ** 0.7;
		const [hue, saturation, lightness] = this.parts(change > 0 ? "more" : "less");
		const neutral = this.parts("same")[2];

		return `hsl(${hue} ${saturation * Math.sqrt(strength)}% ${neutral + (lightness - neutral) * strength}%)`;
	}
}

class FlameGraph {
	/**
	 * @param {Frame} root
	 * @param {() => void} onZoom
	 */
	constructor(root, onZoom) {
		this.scroller = byId("graph", HTMLDivElement);
		this.extent = byId("extent", HTMLDivElement);
		this.canvas = byId("canvas", HTMLCanvasElement);
		this.tooltip = byId("tooltip", HTMLDivElement);
		this.status = byId("status", HTMLParagraphElement);
		this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
		this.onZoom = onZoom;
		this.root = root;
		this.zoomed = root;
		/** @type {Frame | null} the frame under the pointer or the keyboard's cursor */
		this.current = null;
		/** @type {Uint8Array | null} */
		this.marked = null;
		/** @type {Box[][]} by depth, from left to right */
		this.rows = [];
		this.listen();
	}

	listen() {
		const { canvas, scroller } = this;

		canvas.addEventListener("pointermove", (event) =>
			this.point(this.frameAt(event), event.clientX, event.clientY),
		);
		canvas.addEventListener("pointerleave", () => this.point(null, 0, 0));
		canvas.addEventListener("blur", () => this.point(null, 0, 0));
		canvas.addEventListener("click", (event) => {
			const frame = this.frameAt(event);

			if (frame)
				this.zoom(frame);
		});
		scroller.addEventListener("scroll", () => this.draw());
		new ResizeObserver(() => this.layOut()).observe(scroller);
	}

	/**
	 * Shows another tree, zoomed as nearly as possible to the same place.
	 * @param {Frame} root
	 */
	show(root) {
		const zoomed = root.inverted === this.root.inverted ? root.follow(this.zoomed) : root;

		this.root = root;
		this.zoom(zoomed);
	}

	/** @param {Frame} frame */
	zoom(frame) {
		this.zoomed = frame;
		this.layOut();
		this.point(null, 0, 0);
		this.scroller.scrollTop = (this.firstRowOfNote() - CALLERS_IN_VIEW) * ROW_HEIGHT;
		this.onZoom();
	}

	/** @returns {number} the zoomed frame's or, below a long run of full bars, the first fork's */
	firstRowOfNote() {
		const { zoomed, rows, scroller } = this;
		let depth = zoomed.depth;

		while (rows[depth + 1]?.[0].frame.width >= FULL_BAR * zoomed.width)
			depth++;
		return (depth - zoomed.depth) * ROW_HEIGHT > scroller.clientHeight / 2 ? depth : zoomed.depth;
	}

	/** @param {Uint8Array | null} marked */
	highlight(marked) {
		this.marked = marked;
		this.draw();
	}

	layOut() {
		const width = this.scroller.clientWidth;
		const scale = width / this.zoomed.width;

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
		this.draw();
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

		canvas.width = Math.round(width * devicePixelRatio);
		canvas.height = Math.round(height * devicePixelRatio);
		canvas.style.height = `${height}px`;
		context.scale(devicePixelRatio, devicePixelRatio);
		context.textBaseline = "middle";
		context.font = getComputedStyle(canvas).font;
		const characterWidth = context.measureText("m").width;

		for (const row of this.rows.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 1)) {
			for (const box of row)
				this.drawBox(box, box.frame.depth * ROW_HEIGHT - scrollTop, palette, characterWidth);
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
		return palette.colour(frame.kind, frame.parent ? shadeOf(frame.label) : 0);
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
		context.globalAlpha = faded ? 0.7 : 1;
		context.fillStyle = context.strokeStyle = palette.colour("label");
		if (frame === this.current && !box.rest) {
			context.lineWidth = 1.5;
			context.strokeRect(x + 0.75, y + 0.75, Math.max(width - 1.5, 0.5), ROW_HEIGHT - 2.5);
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
			this.status.textContent = frame ? `${frame.label}: ${costText(frame.total, frame.slice)}` : "";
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

		this.canvas.focus({ preventScroll: true });
		this.point(frame, left + share * width, top + y);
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
		const from = this.current ?? this.zoomed;
		/** @type {Record<string, (() => Frame | null | undefined) | undefined>} */
		const moves = {
			ArrowUp: () => from.parent,
			ArrowDown: () => (from.depth < this.zoomed.depth
				? this.zoomed.path()[from.depth + 1]
				: from.children[0]),
			ArrowLeft: () => this.beside(from, -1),
			ArrowRight: () => this.beside(from, 1),
			Enter: () => from,
			Backspace: () => this.zoomed.parent ?? this.zoomed,
		};
		const move = moves[key];

		if (!move)
			return false;
		const to = move() ?? from;

		if (!key.startsWith("Arrow"))
			this.zoom(to);
		this.moveTo(to);
		return true;
	}
}
