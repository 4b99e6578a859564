// What the timeline's two kinds of chart share: time runs across, with an axis below.

import { themeColor } from "../../render/assets/theme.js";
import { ticks } from "./time.js";

/** @typedef {import("./api.js").Range} Range */

/**
 * @typedef {object} Cell the least that can be selected
 * @property {Range} range
 * @property {boolean} exact whether it is finer than a window
 * @property {{series: string, label: string, value: string}[]} readings
 * @property {string} [note]
 */

/** @typedef {{x: number, y: number}} Point from the canvas's top left */

/** @typedef {{left: number, right: number, top: number, bottom: number}} Box */

export const CHART_TOP = 20;
export const CHART_HEIGHT = 120;
export const CHART_BOTTOM = CHART_TOP + CHART_HEIGHT;
export const TIMELINE_HEIGHT = CHART_BOTTOM + 18;
const GUTTER = 124;
const NARROW = 560;

export class TimeAxis {
    /**
     * @param {Range} span
     * @param {number} width of the canvas
     * @param {number} narrowGutter the room for labels where there is little of it
     */
    constructor(span, width, narrowGutter) {
        this.span = span;
        this.isNarrow = width < NARROW;
        this.left = this.isNarrow ? narrowGutter : GUTTER;
        this.right = width;
    }

    /**
     * @param {number} time
     * @returns {number} pixels from the canvas's left, kept inside the chart
     */
    place(time) {
        const part = (time - this.span.since) / (this.span.until - this.span.since);
        return this.left + Math.max(0, Math.min(1, part)) * (this.right - this.left);
    }

    /**
     * @param {number} x
     * @returns {number} kept inside the span
     */
    timeAt(x) {
        const { since, until } = this.span;
        const time = Math.floor(since + (x - this.left) / (this.right - this.left) * (until - since));
        return Math.max(since, Math.min(time, until - 1));
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} shortest step between two labels
     */
    draw(context, shortest) {
        const most = Math.min((this.right - this.left) / 90, (this.span.until - this.span.since) / shortest);
        context.font = `11px ${themeColor("font")}`;
        context.textBaseline = "middle";
        context.textAlign = "center";
        const [line, dim] = [themeColor("line"), themeColor("dim")];
        for (const { time, label } of ticks(this.span, Math.max(1, most))) {
            const x = Math.round(this.place(time));
            const half = context.measureText(label).width / 2;
            context.fillStyle = line;
            context.fillRect(x, CHART_TOP, 1, CHART_HEIGHT + 4);
            context.fillStyle = dim;
            context.fillText(label, Math.max(half, Math.min(x, this.right - half)), TIMELINE_HEIGHT - 6);
        }
        context.textAlign = "left";
    }
}
