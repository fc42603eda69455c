// What the two canvases share: their colours, and their size.
"use strict";
/* exported Palette, resetCanvas */

/**
 * Empties a canvas, and gives it a pixel for each of the screen's.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 * @returns {CanvasRenderingContext2D}
 */
function resetCanvas(canvas, width, height) {
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
	const { fontSize, fontFamily } = getComputedStyle(canvas);

	canvas.width = Math.round(width * devicePixelRatio);
	canvas.height = Math.round(height * devicePixelRatio);
	context.scale(devicePixelRatio, devicePixelRatio);
	context.textBaseline = "middle";
	context.font = `${fontSize} ${fontFamily}`;
	return context;
}

/** The colours of the style sheet, which holds each as hue, saturation and lightness. */
class Palette {
	constructor() {
		this.style = getComputedStyle(document.documentElement);
		/** @type {Map<string, number[]>} */
		this.known = new Map();
	}

	/**
	 * @param {string} name of a colour that the style sheet gives whole
	 * @returns {string}
	 */
	plain(name) {
		return this.style.getPropertyValue(`--${name}`).trim();
	}

	/**
	 * @param {string} name
	 * @returns {number[]}
	 */
	parts(name) {
		let parts = this.known.get(name);

		if (!parts) {
			parts = this.plain(name).split(" ").map(parseFloat);
			this.known.set(name, parts);
		}
		return parts;
	}

	/**
	 * @param {string} name
	 * @param {number} [shade] from -1 to 1, to tell neighbours apart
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
