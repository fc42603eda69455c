// The chart of the heap's bytes in use over time.
"use strict";
/* exported showHeap */

/** @param {HeapSeries} series */
function showHeap({ step, bytes }) {
	const figure = byId("heap", HTMLElement);
	const chart = byId("heap-chart", HTMLDivElement);
	const caption = byId("heap-caption", HTMLElement);
	const peak = Math.max(...bytes);
	/** @param {number} index */
	const pointText = (index) =>
		`${amountText(bytes[index], "bytes")} at ${amountText(index * step, "nanoseconds")}`;
	const resting = `Heap in use over ${amountText(bytes.length * step, "nanoseconds")}, in all processes. ` +
		`The peak is ${pointText(bytes.indexOf(peak))}.`;

	chart.append(
		...bytes.map((value, index) => {
			const bar = create("i", "");

			bar.style.setProperty("--height", `${(100 * value) / (peak || 1)}%`);
			bar.addEventListener("pointerenter", () => (caption.textContent = `Heap in use: ${pointText(index)}.`));
			return bar;
		}),
	);
	chart.addEventListener("pointerleave", () => (caption.textContent = resting));
	caption.textContent = resting;
	figure.hidden = false;
}
