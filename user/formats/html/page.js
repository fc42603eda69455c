// The controls. Each only changes the state in the address, and render() shows that state.
"use strict";

const VIEWS = ["flame", "inverted", "table"];

/**
 * @param {PageData} data
 * @param {() => void} onChange
 * @returns {Address}
 */
function addressFor(data, onChange) {
	const defaults = {
		view: "flame",
		frames: data.frames ?? "all",
		type: data.types[data.firstType].name,
		process: "",
		scale: data.scale,
		range: "",
		base: "",
		span: "",
		search: "",
		pattern: "",
		zoom: "",
		leaf: "",
		lines: "",
		sort: "self",
		theme: "",
	};
	const choices = {
		view: VIEWS,
		frames: data.frames ? FRAME_VIEWS : [],
		type: data.types.map(({ name }) => name),
		process: data.processes,
		scale: data.diff ? ["none", "normalize", ...(data.duration > 0 && data.baseDuration > 0 ? ["rate"] : [])] : [],
		pattern: ["1"],
		theme: ["light", "dark"],
	};

	return new Address(defaults, choices, onChange);
}

/**
 * @param {number} time in milliseconds, or 0
 * @returns {string}
 */
function dateText(time) {
	return time ? new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" }) : "";
}

/**
 * The address knows a type by its name, which other profilers may give to two.
 * @param {SampleType[]} types
 */
function nameTypesApart(types) {
	types.forEach((type, i) => {
		if (types.findIndex(({ name }) => name === type.name) < i)
			type.name += ` #${i + 1}`;
	});
}

class Page extends Memory {
	/** @param {PageData} data */
	constructor(data) {
		super();
		this.data = data;
		nameTypesApart(data.types);
		this.address = addressFor(data, () => this.render());
		this.model = new Model(data, this.address, () => this.render());
		this.process = byId("process", HTMLSelectElement);
		this.type = byId("type", HTMLSelectElement);
		this.search = byId("search", HTMLInputElement);
		this.help = byId("help", HTMLDialogElement);
		this.prefersDark = matchMedia("(prefers-color-scheme: dark)");
		this.graph = new FlameGraph(this.model.zoomed, (frame) => this.zoom(frame));
		this.table = new FunctionTable(this.model.zoomed, this.address, (name) => this.findFunction(name));
		this.strip = this.model.timeline && new Strip(this.model.timeline, this.address);
		/** @type {{matches: Match[], index: number} | null} the match that was last stepped to */
		this.step = null;
		document.title = `${data.title} – ktally`;
		byId("title", HTMLHeadingElement).textContent = data.title;
		this.type.append(...data.types.map(({ name }) => new Option(name, name)));
		if (data.heap)
			showHeap(data.heap);
		this.listen();
		this.render();
	}

	listen() {
		const { address, type, process, search } = this;

		for (const view of VIEWS)
			onClick(`view-${view}`, () => address.change({ view }));
		for (const frames of FRAME_VIEWS)
			onClick(`frames-${frames}`, () => this.setFrames(frames));
		for (const scale of ["normalize", "rate"]) {
			const box = byId(scale, HTMLInputElement);

			box.addEventListener("change", () => address.change({ scale: box.checked ? scale : "none" }));
		}
		type.addEventListener("change", () => address.change({ type: type.value }));
		process.addEventListener("change", () => address.change({ process: process.value }));
		search.addEventListener("input", () => address.change({ search: search.value }, "typing"));
		search.addEventListener("blur", () => (address.gesture = ""));
		onClick("pattern", () => address.change({ pattern: address.state.pattern ? "" : "1" }));
		onClick("next-match", () => this.stepToMatch(1));
		onClick("previous-match", () => this.stepToMatch(-1));
		onClick("scope", () => address.change(this.model.zoomKey === "leaf" ? { zoom: "" } : { leaf: "" }));
		onClick("show-lines", () => this.toggleLines(this.model.zoomed));
		onClick("close-lines", () => this.closeLines());
		onClick("theme", () => this.toggleTheme());
		onClick("show-help", () => this.help.showModal());
		this.prefersDark.addEventListener("change", () => this.render());
		addEventListener("resize", () => this.showPath());
		document.addEventListener("keydown", (event) => {
			const modified = event.ctrlKey || event.metaKey || event.altKey;

			if (!modified && !event.isComposing && !this.help.open && this.press(event))
				event.preventDefault();
		});
	}

	/** @returns {Strip | null} */
	get shownStrip() {
		return this.data.types[this.model.type].timed ? this.strip : null;
	}

	render() {
		const { model, graph, shownStrip: strip, address: { state } } = this;
		const { slice, zoomed, marked } = model;
		const isEmpty = !slice.stacks.length;

		this.showControls();
		this.showSummary();
		this.showMatches();
		show("strip", strip);
		show("empty", isEmpty);
		show("path", !isEmpty);
		show("functions", !isEmpty && state.view === "table");
		show("graph", !isEmpty && state.view !== "table");
		show("lines", state.lines);
		strip?.show(model.activity(strip.timeline));
		if (state.lines)
			this.keep("lines", [state.lines, zoomed], () => showLines(state.lines, zoomed));
		if (state.view === "table")
			this.keep("table", [zoomed, marked, state.sort], () => this.table.show(zoomed, marked, state.sort));
		graph.show(zoomed, marked);
		this.showPath();
	}

	showControls() {
		const { data, model: { slice, marked }, address: { state } } = this;
		const dark = state.theme ? state.theme === "dark" : this.prefersDark.matches;

		document.documentElement.classList.toggle("dark", dark);
		byId("theme", HTMLButtonElement).textContent = dark ? "Light" : "Dark";
		for (const view of VIEWS)
			setPressed(`view-${view}`, view === state.view);
		for (const frames of FRAME_VIEWS)
			setPressed(`frames-${frames}`, frames === state.frames);
		setPressed("pattern", Boolean(state.pattern));
		this.keep("processes", [state.type], () => this.fillProcesses());
		this.type.value = state.type;
		this.process.value = state.process;
		if (this.search.value !== state.search)
			this.search.value = state.search;
		this.search.placeholder = state.pattern ? "Regular expression (/)" : "Search (/)";
		for (const scale of ["normalize", "rate"]) {
			byId(scale, HTMLInputElement).checked = state.scale === scale;
			show(`${scale}-choice`, this.address.choices.scale?.includes(scale));
		}
		byId("rate", HTMLInputElement).disabled = !data.types[slice.choice.type].timed;
		show("type-choice", data.types.length > 1);
		show("process-choice", data.processes.length > 1);
		show("frames-choice", data.frames);
		show("script-legend", data.frames);
		show("waiting-legend", slice.waits);
		show("legend", !slice.diff);
		show("diff-legend", slice.diff);
		show("noise-legend", slice.variances && state.view === "table");
		show("steps", marked);
	}

	fillProcesses() {
		const sizes = this.model.slice.profile.processSizes(this.model.type);
		const sum = sizes.reduce((a, b) => a + b, 0) || 1;

		this.process.replaceChildren(new Option(`all ${sizes.length}`, ""));
		for (const id of [...sizes.keys()].sort((a, b) => sizes[b] - sizes[a])) {
			const name = this.data.processes[id];

			this.process.append(new Option(`${name} · ${percentText(sizes[id] / sum)}`, name));
		}
	}

	showMatches() {
		const { model: { slice, hits, search }, step } = this;
		const cost = hits && slice.sum(hits);
		const output = byId("matched", HTMLOutputElement);
		let text = search.busy ? "Searching…" : search.problem;

		if (cost && !text) {
			const now = percentText(cost.value / (slice.total.value || 1));
			const before = percentText(cost.base / (slice.total.base || 1));

			text = slice.diff ? `${before} → ${now} matched` : `${now} matched`;
		}
		output.textContent = text;
		output.classList.toggle("problem", Boolean(search.problem));
		this.search.setAttribute("aria-invalid", String(Boolean(search.problem)));
		if (step && step.matches !== this.model.matches)
			this.step = null;
		byId("match-number", HTMLOutputElement).textContent = this.step
			? `${this.step.index + 1} of ${amountText(this.step.matches.length, "")}`
			: "";
	}

	showSummary() {
		const { time, baseTime, filtered } = this.data;
		const { slice, type } = this.model;
		const { name, unit, summary, baseSummary, sum } = this.data.types[type];
		let total = sliceAmount(slice.total.value, slice);

		if (slice.diff && (slice.choice.scale !== "normalize" || slice.unfiltered))
			total = `${sliceAmount(slice.total.base, slice)} → ${total}`;
		else if (filtered || slice.choice.process >= 0 || slice.choice.time)
			total = `${total} of ${amountText(sum, unit)}`;
		const parts = [
			`${name}: ${total}`,
			summary,
			dateText(time),
			baseSummary && `base: ${[baseSummary, dateText(baseTime)].filter(Boolean).join(", ")}`,
		];

		byId("summary", HTMLParagraphElement).replaceChildren(
			...parts.flatMap((text) => (text ? [create("span", "", text)] : [])),
		);
	}

	showPath() {
		const { model: { zoomed, scope, zoomKey }, address: { state } } = this;
		const chip = byId("scope", HTMLButtonElement);
		let hint = "";

		if (zoomed.trail(state[zoomKey]) !== state[zoomKey])
			hint = "the zoomed frame has no samples here";
		else if (!zoomed.parent && state.view === "table")
			hint = "click a function to find it in the graph";
		else if (!zoomed.parent)
			hint = `click a frame to zoom in${this.graph.scroller.scrollTop ? "; scroll up for the first rows" : ""}`;
		this.keep("crumbs", [zoomed, hint, innerWidth], () =>
			showCrumbs(zoomed, hint, (frame) => {
				this.zoom(frame);
				this.focusView();
			}),
		);
		chip.hidden = !scope;
		chip.textContent = scope ? `${scope.inverted ? "ending in" : "within"} ${scope.inverted ? scope.path()[1].brief : scope.brief}` : "";
		chip.title = `Only stacks with ${scope?.path().slice(1).map(({ brief }) => brief).join(scope.inverted ? " ‹ " : " › ")}. Click to see all.`;
		show("show-lines", zoomed.parent && this.model.slice.profile.hasLines);
		setPressed("show-lines", state.lines === zoomed.label);
	}

	focusView() {
		const isTable = this.address.state.view === "table";

		(isTable ? this.table.body.querySelector("button") : this.graph.canvas)?.focus({ preventScroll: true });
	}

	/**
	 * An open panel of lines follows the zoom.
	 * @param {Frame} frame
	 * @param {string} [gesture]
	 */
	zoom(frame, gesture) {
		const { model: { zoomKey }, address: { state } } = this;
		const lines = state.lines && frame.parent ? frame.label : state.lines;

		this.address.change({ [zoomKey]: frame.trail(state[zoomKey]), lines }, gesture);
	}

	/** Goes back to where the last zoom started, and leaves the cursor on the frame that it went to. */
	zoomOut() {
		const { model: { zoomKey, zoomed }, address: { state } } = this;

		this.address.change({ [zoomKey]: Frame.lastStop(zoomed.trail(state[zoomKey])) });
		this.focusView();
		if (state.view !== "table")
			this.graph.moveTo(zoomed);
	}

	/** @param {string} frames */
	setFrames(frames) {
		if (this.data.frames && frames !== this.address.state.frames)
			this.address.change(this.model.withFrames(frames));
	}

	/** @param {string} name */
	findFunction(name) {
		this.address.change({ view: "flame", search: `"${name}"`, pattern: "", zoom: "", leaf: "" }, "match");
		this.focusView();
		this.stepToMatch(1);
	}

	/** @param {number} direction 1 or -1 */
	stepToMatch(direction) {
		if (this.address.state.view === "table" && this.model.marked)
			this.address.change({ view: "flame" }, "match");
		const { model: { matches, zoomed }, graph, step } = this;

		if (!matches.length)
			return;
		const index = ((step?.index ?? Math.min(0, -direction)) + direction + matches.length) % matches.length;
		const frame = zoomed.path()[0].frameOf(matches[index]);
		const { zoomKey } = this.model;

		this.step = { matches, index };
		this.address.change({ [zoomKey]: graph.zoomToRead(frame).trail(this.address.state[zoomKey]) }, "match");
		this.showMatches();
		graph.moveTo(frame);
	}

	/** @param {Frame} frame */
	toggleLines(frame) {
		const isOpen = !frame.parent || this.address.state.lines === frame.label;

		this.address.change({ lines: isOpen ? "" : frame.label });
	}

	closeLines() {
		this.address.change({ lines: "" });
		this.focusView();
	}

	toggleTheme() {
		this.address.change({ theme: document.documentElement.classList.contains("dark") ? "light" : "dark" }, "theme");
	}

	/** Takes back one kind of choice, the most fleeting first. */
	escape() {
		const { address } = this;
		const { search, lines, zoom, leaf } = address.state;

		if (search)
			address.change({ search: "" });
		else if (lines)
			this.closeLines();
		else if (zoom || leaf)
			address.change({ zoom: "", leaf: "" });
		else
			this.strip?.clear();
	}

	/**
	 * @param {KeyboardEvent} event
	 * @returns {boolean} whether it meant anything here
	 */
	pressInSearch({ key, shiftKey }) {
		if (key === "Enter") {
			this.stepToMatch(shiftKey ? -1 : 1);
		} else if (key === "Escape" || key === "ArrowDown") {
			if (key === "Escape")
				this.address.change({ search: "" });
			this.focusView();
		} else {
			return false;
		}
		return true;
	}

	/**
	 * @param {KeyboardEvent} event
	 * @returns {boolean} whether it meant anything here
	 */
	press(event) {
		const { key, target, shiftKey } = event;
		const { graph, shownStrip: strip, address } = this;
		/** @type {Record<string, (() => unknown) | undefined>} */
		const actions = {
			"/": () => this.search.select(),
			"?": () => this.help.showModal(),
			1: () => address.change({ view: "flame" }),
			2: () => address.change({ view: "inverted" }),
			3: () => address.change({ view: "table" }),
			f: () => this.setFrames(FRAME_VIEWS[(FRAME_VIEWS.indexOf(address.state.frames) + 1) % FRAME_VIEWS.length]),
			d: () => this.toggleTheme(),
			s: () => graph.current?.parent && address.change({ search: `"${graph.current.label}"`, pattern: "" }),
			n: () => this.stepToMatch(shiftKey ? -1 : 1),
			l: () => this.toggleLines(graph.current ?? this.model.zoomed),
			t: () => strip?.canvas.focus(),
			p: () => strip?.nextPeak(),
			c: () => strip?.toggleComparison(),
			e: () => strip?.toggleSpan(),
			backspace: () => this.zoomOut(),
			escape: () => this.escape(),
		};
		const action = actions[key.toLowerCase()];

		if (target === this.search)
			return this.pressInSearch(event);
		if (target instanceof HTMLSelectElement)
			return false;
		if (target === strip?.canvas && strip.press(event))
			return true;
		if (action) {
			action();
			return true;
		}
		if (key === "Enter" && target !== graph.canvas && target !== document.body)
			return false;
		return !graph.scroller.hidden && !(target instanceof Element && target.closest("#lines")) && graph.press(key);
	}
}

new Page(JSON.parse(byId("data", HTMLScriptElement).text));
