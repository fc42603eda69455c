// The call tree. A frame finds its children when they are first needed, so the work follows what
// is on the screen rather than the size of the profile.
"use strict";
/* exported Frame */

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
		/** @type {Cost} */
		this.total = { value: 0, base: 0 };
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
	 * @returns {Frame}
	 */
	static root(slice, inverted) {
		const root = new Frame(slice, inverted, null, -1);

		for (const stack of slice.stacks)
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
		const { names } = this.slice.profile;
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
		const children = [...byName.values()].sort((a, b) => b.width - a.width || a.name - b.name);

		for (const child of children) {
			child.offset = offset;
			offset += child.width;
		}
		return children;
	}

	/** @returns {Cost} of the stacks that end here */
	self() {
		const cost = { value: 0, base: 0 };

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
	 * The frame below this root that comes nearest to one of another tree.
	 * @param {Frame} other
	 * @returns {Frame}
	 */
	follow(other) {
		let frame = /** @type {Frame} */ (this);

		for (const { name } of other.path().slice(1)) {
			const child = frame.children.find((candidate) => candidate.name === name);

			if (!child)
				break;
			frame = child;
		}
		return frame;
	}
}
