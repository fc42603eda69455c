// The call tree. A frame finds its children when they are first needed, so the work follows what
// is on the screen rather than the size of the profile.
"use strict";
/* exported Frame */

/** In a trail, the one follows a frame that was zoomed to on the way, and the other any other frame. */
const STOP = "-";
const STEP = ".";

/** @typedef {{stack: number, depth: number, width: number}} Match a frame that need not exist yet */

class Frame {
	/**
	 * @param {Slice} slice
	 * @param {boolean} inverted
	 * @param {Frame | null} parent
	 * @param {number} name -1 for the root
	 */
	constructor(slice, inverted, parent, name) {
		this.slice = slice;
		this.inverted = inverted;
		this.parent = parent;
		this.name = name;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		/** @type {number[]} */
		this.stacks = [];
		this.total = noCost();
		/** Its left edge and its width, in the units of Slice.width(). */
		this.offset = 0;
		this.width = 0;
		this.widestStack = -1;
		/** @type {Frame[] | null} */
		this.found = null;
	}

	/**
	 * @param {Slice} slice
	 * @param {boolean} inverted
	 * @param {Iterable<number>} stacks
	 * @returns {Frame}
	 */
	static root(slice, inverted, stacks) {
		const root = new Frame(slice, inverted, null, -1);

		for (const stack of stacks)
			root.take(stack);
		return root;
	}

	/** @param {number} stack */
	take(stack) {
		const width = this.slice.width(stack);

		if (this.widestStack < 0 || width > this.slice.width(this.widestStack))
			this.widestStack = stack;
		this.stacks.push(stack);
		this.width += width;
		this.slice.add(this.total, stack);
	}

	/**
	 * The site of a stack in a row of the graph, or -1 if the stack ends above that.
	 * @param {number} stack
	 * @param {number} depth
	 * @returns {number}
	 */
	siteAt(stack, depth) {
		const { starts, calls } = this.slice.profile;

		if (depth < 1 || depth > starts[stack + 1] - starts[stack])
			return -1;
		return calls[this.inverted ? starts[stack + 1] - depth : starts[stack] + depth - 1];
	}

	/** @returns {string} */
	get label() {
		return this.parent ? this.slice.profile.data.strings[this.name] : "all";
	}

	/** @returns {string} the label without its signature */
	get brief() {
		return this.slice.profile.data.briefs[this.name] ?? this.label;
	}

	/** @returns {string} stands for the name in a trail, and stays the same if the page is made anew */
	get token() {
		return hashOf(this.label).toString(36);
	}

	/** @returns {string} */
	get kind() {
		const site = this.siteAt(this.widestStack, this.depth);

		return site < 0 ? "root" : this.slice.profile.siteKind(site);
	}

	/** @returns {Frame[]} widest first */
	get children() {
		return (this.found ??= this.findChildren());
	}

	/** @returns {Frame[]} */
	findChildren() {
		const { names, data: { strings } } = this.slice.profile;
		/** @type {Map<number, Frame>} */
		const byName = new Map();
		let offset = this.offset;

		for (const stack of this.stacks) {
			const site = this.siteAt(stack, this.depth + 1);

			if (site < 0)
				continue;
			let child = byName.get(names[site]);

			if (!child) {
				child = new Frame(this.slice, this.inverted, this, names[site]);
				byName.set(child.name, child);
			}
			child.take(stack);
		}
		const children = [...byName.values()].sort(
			(a, b) => b.width - a.width || (strings[a.name] < strings[b.name] ? -1 : 1),
		);

		for (const child of children) {
			child.offset = offset;
			offset += child.width;
		}
		return children;
	}

	/** @returns {Cost} of the stacks that end here */
	self() {
		const cost = noCost();

		for (const stack of this.stacks) {
			if (this.inverted ? this.depth === 1 : this.siteAt(stack, this.depth + 1) < 0)
				this.slice.add(cost, stack);
		}
		return cost;
	}

	/** @returns {{site: Site, share: number}[]} the lines that it stands for, widest first */
	sites() {
		/** @type {Map<number, number>} */
		const widths = new Map();

		for (const stack of this.parent ? this.stacks : []) {
			const site = this.siteAt(stack, this.depth);

			widths.set(site, (widths.get(site) ?? 0) + this.slice.width(stack));
		}
		return [...widths]
			.sort((a, b) => b[1] - a[1])
			.map(([id, width]) => ({ site: this.slice.profile.site(id), share: width / this.width }));
	}

	/** @returns {Frame[]} from the root to itself */
	path() {
		const frames = [];

		for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent)
			frames.push(frame);
		return frames.reverse();
	}

	/**
	 * Its path as text for the address.
	 * @param {string} before the trail of the last zoom, whose stops stay where they are on the way
	 * @returns {string}
	 */
	trail(before) {
		const earlier = before + STOP;
		let trail = "";

		for (const { token } of this.path().slice(1))
			trail += token + (earlier.startsWith(trail + token + STOP) ? STOP : STEP);
		return trail.slice(0, -1);
	}

	/**
	 * @param {string} trail
	 * @returns {string} the trail of the zoom before it
	 */
	static lastStop(trail) {
		return trail.slice(0, Math.max(0, trail.lastIndexOf(STOP)));
	}

	/**
	 * Goes down a trail as far as this tree has it.
	 * @param {string} trail
	 * @returns {Frame}
	 */
	follow(trail) {
		let frame = /** @type {Frame} */ (this);

		for (const token of trail ? trail.replaceAll(STOP, STEP).split(STEP) : []) {
			const child = frame.children.find((candidate) => candidate.token === token);

			if (!child)
				break;
			frame = child;
		}
		return frame;
	}

	/** @returns {Uint8Array} 1 for each stack of the profile that passes here, whatever it costs */
	mask() {
		const { starts, names } = this.slice.profile;
		const path = this.path().slice(1);

		return new Uint8Array(starts.length - 1).map((_, stack) =>
			Number(path.every(({ name, depth }) => names[this.siteAt(stack, depth)] === name)),
		);
	}

	/**
	 * @param {Uint8Array} marked by name
	 * @returns {boolean} whether it, or any frame below it, is marked
	 */
	holds(marked) {
		const { names } = this.slice.profile;

		return this.stacks.some((stack) => {
			for (let depth = this.depth, site; (site = this.siteAt(stack, depth)) >= 0; depth++) {
				if (marked[names[site]])
					return true;
			}
			return false;
		});
	}

	/**
	 * The marked frames that have no marked frame above them, widest first. Paths are told apart by
	 * a hash of 53 bits, since making all their frames would take too long.
	 * @param {Uint8Array} marked by name
	 * @returns {Match[]}
	 */
	matches(marked) {
		const { names } = this.slice.profile;
		/** @type {Map<number, Match>} */
		const byPath = new Map();

		for (const stack of this.stacks) {
			for (let depth = 1, low = 1, high = 2, site; (site = this.siteAt(stack, depth)) >= 0; depth++) {
				low = Math.imul(low ^ (low >>> 15) ^ names[site], 0x9e3779b1) + 1;
				high = Math.imul(high ^ (high >>> 13) ^ names[site], 0x85ebca6b) + 1;
				if (!marked[names[site]])
					continue;
				const key = (high >>> 11) * 2 ** 32 + (low >>> 0);
				const match = byPath.get(key) ?? { stack, depth, width: 0 };

				match.width += this.slice.width(stack);
				byPath.set(key, match);
				break;
			}
		}
		return [...byPath.values()].sort((a, b) => b.width - a.width);
	}

	/**
	 * @param {Match} match
	 * @returns {Frame}
	 */
	frameOf({ stack, depth }) {
		const { names } = this.slice.profile;
		let frame = /** @type {Frame} */ (this);

		for (let row = 1; row <= depth; row++)
			frame = frame.children.find(({ name }) => name === names[this.siteAt(stack, row)]) ?? frame;
		return frame;
	}

	/**
	 * Finds the frame that best matches one of a tree with another choice of frames. Goes down the
	 * other frame's widest stack, to the deepest frame that both trees have.
	 * @param {Frame} other
	 * @returns {Frame}
	 */
	followAcrossViews(other) {
		const { names } = this.slice.profile;
		const wanted = other.path().map(({ name }) => name);
		let found = /** @type {Frame} */ (this);

		for (let frame = found, next = 1; next < wanted.length; ) {
			const name = names[this.siteAt(other.widestStack, frame.depth + 1)];
			const child = frame.children.find((candidate) => candidate.name === name);
			const at = wanted.indexOf(name, next);

			if (!child)
				break;
			frame = child;
			if (at >= 0)
				[found, next] = [child, at + 1];
		}
		return found;
	}
}
