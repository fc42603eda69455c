// What follows from the state in the address. Each part is worked out again only when something
// that it depends on has changed.
"use strict";
/* exported Memory, Model */

class Memory {
	constructor() {
		/** @type {Map<string, {inputs: unknown[], result: unknown}>} */
		this.kept = new Map();
	}

	/**
	 * @template T
	 * @param {string} name
	 * @param {unknown[]} inputs
	 * @param {() => T} make called unless the inputs are those of the last call with this name
	 * @returns {T}
	 */
	keep(name, inputs, make) {
		let last = this.kept.get(name);

		if (!last?.inputs.every((input, i) => input === inputs[i]))
			this.kept.set(name, (last = { inputs, result: make() }));
		return /** @type {T} */ (last.result);
	}
}

class Model extends Memory {
	/**
	 * @param {PageData} data
	 * @param {Address} address
	 * @param {() => void} onAnswer called when a search has ended late
	 */
	constructor(data, address, onAnswer) {
		super();
		this.data = data;
		this.address = address;
		this.search = new Search(data.strings, onAnswer);
		this.timeline = data.timeline ? new Timeline(data, data.timeline) : null;
	}

	/** @returns {number} */
	get type() {
		return this.data.types.findIndex(({ name }) => name === this.address.state.type);
	}

	/** @returns {number} */
	get process() {
		const { process } = this.address.state;

		return process ? this.data.processes.indexOf(process) : -1;
	}

	/** @returns {Choice["time"]} */
	get time() {
		const { timeline, address: { state } } = this;
		const range = this.data.types[this.type].timed ? timeline?.parse(state.range) : null;

		if (!timeline || !range)
			return null;
		const base = timeline.parse(state.base);
		const rest = [{ first: 0, end: range.first }, { first: range.end, end: timeline.count }];

		return { timeline, range, base: base ? [base] : state.base === "rest" ? rest : [] };
	}

	/**
	 * @param {string} frames
	 * @returns {Slice}
	 */
	sliceOf(frames) {
		const { type, process, address: { state: { scale, range, base } } } = this;
		const profile = this.keep("profile", [frames], () => new Profile(this.data, frames));

		return this.keep("slice", [profile, type, process, scale, range, base], () =>
			new Slice(profile, { type, process, scale, time: this.time }),
		);
	}

	/** @returns {Slice} */
	get slice() {
		return this.sliceOf(this.address.state.frames);
	}

	/**
	 * @param {boolean} inverted
	 * @returns {Frame} the zoomed frame of one graph, whatever the zoom of the other
	 */
	zoomAlone(inverted) {
		const { slice, address: { state } } = this;
		const root = this.keep(`tree ${inverted}`, [slice], () => Frame.root(slice, inverted, slice.stacks));

		return root.follow(inverted ? state.leaf : state.zoom);
	}

	/** @returns {"leaf" | "zoom"} the key of the state that holds this view's own zoom */
	get zoomKey() {
		return this.address.state.view === "inverted" ? "leaf" : "zoom";
	}

	/** @returns {Frame | null} the zoom of the other graph, which limits the stacks of this view */
	get scope() {
		const { zoom, leaf } = this.address.state;
		const inverted = this.zoomKey === "leaf";
		const frame = (inverted ? zoom : leaf) ? this.zoomAlone(!inverted) : null;

		return frame?.parent ? frame : null;
	}

	/** @returns {Frame} */
	get zoomed() {
		const { scope, zoomKey } = this;

		if (!scope)
			return this.zoomAlone(zoomKey === "leaf");
		const root = this.keep("scoped tree", [scope], () => Frame.root(scope.slice, !scope.inverted, scope.stacks));

		return root.follow(this.address.state[zoomKey]);
	}

	/**
	 * @param {string} frames
	 * @returns {Partial<State>} the state with these frames, zoomed as nearly as possible to the same place
	 */
	withFrames(frames) {
		const { state } = this.address;
		const zooms = [state.zoom && this.zoomAlone(false), state.leaf && this.zoomAlone(true)];
		const slice = this.sliceOf(frames);
		const [zoom, leaf] = zooms.map((old) =>
			old && Frame.root(slice, old.inverted, slice.stacks).followAcrossViews(old).trail(""),
		);

		return { frames, zoom, leaf };
	}

	/** @returns {Uint8Array | null} the names that match the search */
	get marked() {
		const { search, pattern } = this.address.state;

		this.keep("search", [search.trim(), pattern], () => this.search.start(search.trim(), Boolean(pattern)));
		return this.search.marked;
	}

	/** @returns {Uint8Array | null} the stacks that match */
	get hits() {
		const { marked, slice: { profile } } = this;

		return this.keep("hits", [marked, profile], () => marked && profile.stacksWith(marked));
	}

	/** @returns {Match[]} */
	get matches() {
		const { marked } = this;
		const [root] = this.zoomed.path();

		return this.keep("matches", [marked, root], () => (marked ? root.matches(marked) : []));
	}

	/**
	 * @param {Timeline} timeline
	 * @returns {Activity}
	 */
	activity(timeline) {
		const { type, process, hits, zoomed, scope, slice: { profile } } = this;
		const { unit, counts, waits } = this.data.types[type];
		const zooms = [zoomed, scope].map((frame) => (frame?.parent ? frame : null));
		const bursts = this.keep("bursts", [profile, counts, process], () =>
			(counts < 0 ? null : profile.stacksWith(timeline.bursts(profile, counts, process))),
		);

		return this.keep("activity", [type, process, hits, profile, ...zooms], () => {
			const masks = zooms.map((frame) => frame?.mask() ?? null);
			const all = timeline.series(type, process);
			const notable = hits ?? bursts;

			return {
				unit,
				cells: timeline.countCells(type, process),
				all,
				zoomed: zooms.some(Boolean) ? timeline.series(type, process, ...masks) : all,
				waiting: waits < 0 ? null : timeline.series(waits, process, ...masks),
				notable: notable && timeline.series(type, process, notable, ...masks),
				searched: hits !== null,
			};
		});
	}
}
