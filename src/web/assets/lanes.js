// Draws the timeline's charts.

import { themeColor } from "../../render/assets/theme.js";
import { formatNumber, formatWeight } from "../../render/assets/units.js";
import { ticks } from "./time.js";

/** @typedef {import("./api.js").Timeline} Timeline */

export const GUTTER = 124;
export const MARK_HEIGHT = 12;
export const AXIS_HEIGHT = 18;
const LANE_HEIGHT = 36;

/**
 * Each lane stacks its series from the bottom up. Those are also the names of their colours.
 * @type {{title: string, series: string[], format: (value: number) => string}[]}
 */
export const LANES = [
    { title: "CPU", series: ["cpu"], format: value => `${formatNumber(value)} cores` },
    {
        title: "Waiting",
        series: ["uninterruptible", "runqueue", "stopped", "sleep"],
        format: value => `${formatNumber(value, value < 10 ? 2 : 1)} threads`,
    },
    { title: "Memory", series: ["rss"], format: value => formatWeight(value, { name: "bytes", microseconds: 0 }) },
];

export const TIMELINE_HEIGHT = MARK_HEIGHT + LANES.length * LANE_HEIGHT + AXIS_HEIGHT;

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Timeline} timeline
 * @param {number} index of the lane
 * @param {(time: number) => number} place
 */
function drawLane(context, { points }, index, place) {
    const { title, series, format } = LANES[index];
    const { since: starts = [], until: ends } = points;
    const bottom = MARK_HEIGHT + (index + 1) * LANE_HEIGHT;
    const sums = starts.map((_, point) => series.reduce((sum, name) => sum + points[name][point], 0));
    const peak = Math.max(0, ...sums);

    context.textAlign = "left";
    context.fillStyle = themeColor("ink");
    context.fillText(title, 0, bottom - 23);
    context.fillStyle = themeColor("dim");
    context.fillText(peak > 0 ? `peak ${format(peak)}` : "none", 0, bottom - 9);

    // Where points share a pixel, the highest shows. So each series covers those above it.
    for (const name of peak > 0 ? [...series].reverse() : []) {
        const heights = new Uint8Array(Math.ceil(place(Infinity)));
        starts.forEach((start, point) => {
            const height = Math.round(sums[point] / peak * (LANE_HEIGHT - 5));
            const left = Math.round(place(start));
            for (let x = Math.max(left, Math.round(place(ends[point])) - 1); x >= left; x--)
                heights[x] = Math.max(heights[x], height);
            sums[point] -= points[name][point];
        });
        context.fillStyle = themeColor(name);
        heights.forEach((height, x) => height && context.fillRect(x, bottom - height, 1, height));
    }
    context.fillStyle = themeColor("line");
    context.fillRect(GUTTER, bottom, context.canvas.width, 1);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Timeline} timeline
 * @param {import("./api.js").Range} span
 * @param {(time: number) => number} place
 */
export function drawLanes(context, timeline, span, place) {
    const right = place(span.until);
    context.font = `11px ${themeColor("font")}`;
    context.textBaseline = "middle";
    context.textAlign = "center";
    for (const { time, label } of ticks(span, Math.max(1, (right - GUTTER) / 90))) {
        const x = Math.round(place(time));
        context.fillStyle = themeColor("line");
        context.fillRect(x, MARK_HEIGHT, 1, TIMELINE_HEIGHT - MARK_HEIGHT - AXIS_HEIGHT + 4);
        context.fillStyle = themeColor("dim");
        context.fillText(label, Math.min(x, right - context.measureText(label).width / 2), TIMELINE_HEIGHT - 6);
    }
    LANES.forEach((_, index) => drawLane(context, timeline, index, place));
}
