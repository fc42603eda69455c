// The controls, and the state that they share.
"use strict";

const VIEWS = ["flame", "inverted", "table"];
const MAX_CRUMBS = 7;

class Page {
	/** @param {PageData} data */
	constructor(data) {
		this.data = data;
		this.profile = new Profile(data);
		this.process = byId("process", HTMLSelectElement);
		this.type = byId("type", HTMLSelectElement);
		this.normalize = byId("normalize", HTMLInputElement);
		this.search = byId("search", HTMLInputElement);
		this.help = byId("help", HTMLDialogElement);
		this.view = "flame";
		/** @type {Uint8Array | null} */
		this.marked = null;
		this.fillControls();
		this.slice = this.chosenSlice();
		this.graph = new FlameGraph(Frame.root(this.slice, false), () => this.showCrumbs());
		this.table = new FunctionTable(this.slice, (name) => {
			this.setView("flame");
			this.searchFunction(name);
			this.graph.canvas.focus();
		});
		this.listen();
		this.showSummary();
		this.setView("flame");
	}

	fillControls() {
		const { title, types, firstType, processes, diff, normalize } = this.data;

		document.title = `${title} – ktally`;
		byId("title", HTMLHeadingElement).textContent = title;
		this.type.append(...types.map(({ name }) => new Option(name)));
		this.type.selectedIndex = firstType;
		this.normalize.checked = normalize;
		this.search.value = "";
		this.fillProcesses();
		byId("type-choice", HTMLLabelElement).hidden = types.length < 2;
		byId("process-choice", HTMLLabelElement).hidden = processes.length < 2;
		byId("normalize-choice", HTMLLabelElement).hidden = !diff;
		byId("legend", HTMLUListElement).hidden = diff;
		byId("diff-legend", HTMLUListElement).hidden = !diff;
	}

	fillProcesses() {
		const chosen = this.process.value || "-1";
		const sizes = this.profile.processSizes(this.type.selectedIndex);
		const sum = sizes.reduce((a, b) => a + b, 0) || 1;

		this.process.replaceChildren(new Option(`all ${sizes.length}`, "-1"));
		for (const id of [...sizes.keys()].sort((a, b) => sizes[b] - sizes[a])) {
			const text = `${this.data.processes[id]} · ${percentText(sizes[id] / sum)}`;

			this.process.append(new Option(text, String(id)));
		}
		this.process.value = chosen;
	}

	listen() {
		const dark = matchMedia("(prefers-color-scheme: dark)");

		for (const view of VIEWS)
			byId(`view-${view}`, HTMLButtonElement).addEventListener("click", () => this.setView(view));
		this.type.addEventListener("change", () => this.fillProcesses());
		for (const control of [this.process, this.type, this.normalize])
			control.addEventListener("change", () => this.chooseSlice());
		this.search.addEventListener("input", () => this.setSearch(this.search.value));
		byId("theme", HTMLButtonElement).addEventListener("click", () => this.toggleTheme());
		byId("show-help", HTMLButtonElement).addEventListener("click", () => this.help.showModal());
		dark.addEventListener("change", () => this.setTheme(dark.matches));
		this.setTheme(dark.matches);
		document.addEventListener("keydown", (event) => {
			const modified = event.ctrlKey || event.metaKey || event.altKey;

			if (!modified && !this.help.open && this.press(event.key, event.target))
				event.preventDefault();
		});
	}

	/** @returns {Slice} */
	chosenSlice() {
		const { profile, type, process, normalize } = this;

		return new Slice(profile, type.selectedIndex, Number(process.value), normalize.checked);
	}

	chooseSlice() {
		this.slice = this.chosenSlice();
		this.showSummary();
		this.showMatches();
		this.setView(this.view);
	}

	/** @param {string} view */
	setView(view) {
		const { graph, slice } = this;
		const isTable = view === "table";
		const inverted = view === "inverted";

		this.view = view;
		for (const name of VIEWS)
			byId(`view-${name}`, HTMLButtonElement).setAttribute("aria-pressed", String(name === view));
		byId("empty", HTMLParagraphElement).hidden = slice.stacks.length > 0;
		byId("functions", HTMLDivElement).hidden = !isTable || !slice.stacks.length;
		byId("crumbs", HTMLElement).hidden = graph.scroller.hidden = isTable || !slice.stacks.length;
		if (isTable) {
			graph.point(null, 0, 0);
			this.table.show(slice, this.marked);
		} else {
			const same = graph.root.slice === slice && graph.root.inverted === inverted;

			graph.show(same ? graph.root : Frame.root(slice, inverted));
		}
	}

	/** @param {string} text */
	setSearch(text) {
		this.search.value = text;
		this.marked = text.trim() ? this.profile.search(text.trim()) : null;
		this.showMatches();
		this.graph.highlight(this.marked);
		if (this.view === "table")
			this.table.show(this.slice, this.marked);
	}

	/** @param {string} name */
	searchFunction(name) {
		this.setSearch(`^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`);
	}

	showMatches() {
		const { slice, marked } = this;
		const cost = marked && slice.matched(marked);
		let text = "";

		if (cost) {
			const now = percentText(cost.value / (slice.total.value || 1));
			const before = percentText(cost.base / (slice.total.base || 1));

			text = slice.diff ? `${before} → ${now} matched` : `${now} matched`;
		}
		byId("matched", HTMLOutputElement).textContent = text;
	}

	showSummary() {
		const { time, filtered } = this.data;
		const { name, unit, summary, baseSummary, sum } = this.data.types[this.type.selectedIndex];
		const total = amountText(this.slice.total.value, unit);
		const partial = filtered || this.process.value !== "-1";
		const parts = [
			`${name}: ${partial ? `${total} of ${amountText(sum, unit)}` : total}`,
			summary,
			baseSummary && `base: ${baseSummary}`,
			time && new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" }),
		];

		byId("summary", HTMLParagraphElement).replaceChildren(
			...parts.flatMap((text) => (text ? [create("span", "", text)] : [])),
		);
	}

	showCrumbs() {
		const path = this.graph.zoomed.path();
		const skipped = Math.max(0, path.length - MAX_CRUMBS);
		const crumbs = [path[0], ...path.slice(1 + skipped)].map((frame) => {
			const button = create("button", "", this.data.briefs[frame.name] ?? frame.label);

			button.title = frame.label;
			button.addEventListener("click", () => {
				this.graph.zoom(frame);
				this.graph.canvas.focus({ preventScroll: true });
			});
			return /** @type {HTMLElement} */ (button);
		});

		crumbs[crumbs.length - 1].setAttribute("aria-current", "location");
		if (skipped)
			crumbs.splice(1, 0, create("span", "", `${skipped} more`));
		if (path.length === 1) {
			const above = this.graph.scroller.scrollTop ? "; scroll up for the outer callers" : "";

			crumbs.push(create("span", "hint", `click a frame to zoom in${above}`));
		}
		byId("crumbs", HTMLElement).replaceChildren(...crumbs);
	}

	/** @param {boolean} dark */
	setTheme(dark) {
		document.documentElement.classList.toggle("dark", dark);
		byId("theme", HTMLButtonElement).textContent = dark ? "Light" : "Dark";
		this.graph.draw();
	}

	toggleTheme() {
		this.setTheme(!document.documentElement.classList.contains("dark"));
	}

	/**
	 * @param {string} key
	 * @param {EventTarget | null} target
	 * @returns {boolean} whether it meant anything here
	 */
	press(key, target) {
		const { graph, search } = this;
		/** @type {Record<string, (() => void) | undefined>} */
		const actions = {
			"/": () => search.select(),
			"?": () => this.help.showModal(),
			1: () => this.setView("flame"),
			2: () => this.setView("inverted"),
			3: () => this.setView("table"),
			d: () => this.toggleTheme(),
			s: () => graph.current?.parent && this.searchFunction(graph.current.label),
			escape: () => (search.value ? this.setSearch("") : graph.zoom(graph.root)),
		};
		const action = actions[key.toLowerCase()];

		if (target === search && (key === "Enter" || key === "Escape")) {
			if (key === "Escape")
				this.setSearch("");
			search.blur();
			return true;
		}
		if (target === search || target instanceof HTMLSelectElement)
			return false;
		if (action) {
			action();
			return true;
		}
		if (key === "Enter" && target instanceof HTMLButtonElement)
			return false;
		return !graph.scroller.hidden && graph.press(key);
	}
}

new Page(JSON.parse(byId("data", HTMLScriptElement).text));
