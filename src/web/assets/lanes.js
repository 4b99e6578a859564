// The timeline as a lane for each kind of reading.

import { themeColor } from "../../render/assets/theme.js";
import { formatNumber, formatWeight } from "../../render/assets/units.js";
import { CHART_BOTTOM, CHART_HEIGHT, CHART_TOP, TimeAxis } from "./chart.js";
import { SECOND } from "./time.js";

/** @typedef {import("./api.js").Range} Range */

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

const LANE_HEIGHT = CHART_HEIGHT / LANES.length;

export class Lanes {
    /**
     * @param {import("./api.js").Timeline} timeline
     * @param {Range} span
     * @param {number} width
     */
    constructor({ points }, span, width) {
        this.points = points;
        this.axis = new TimeAxis(span, width, 0);
        const { since = [], until } = points;
        /** Until a new span's points come, the old ones stand in. */
        this.shown = [...since.keys()].filter(point => since[point] < span.until && until[point] > span.since);
    }

    /**
     * @param {number} x
     * @returns {import("./chart.js").Cell}
     */
    cellAt(x) {
        const { points } = this;
        const time = this.axis.timeAt(x);
        const point = this.shown.find(index => points.since[index] <= time && time < points.until[index]);
        if (point === undefined)
            return { range: { since: time, until: time + 1 }, exact: false, readings: [] };
        const readings = LANES.flatMap(({ title, series, format }) => series.filter(name => points[name][point] > 0)
            .map(name => ({
                series: name,
                label: series.length > 1 ? `${title}: ${name}` : title,
                value: format(points[name][point]),
            })));
        return { range: { since: points.since[point], until: points.until[point] }, exact: false, readings };
    }

    /**
     * @param {Range} range
     * @returns {import("./chart.js").Box[]}
     */
    boxes({ since, until }) {
        return [{ left: this.axis.place(since), right: this.axis.place(until), top: CHART_TOP, bottom: CHART_BOTTOM }];
    }

    /** @param {CanvasRenderingContext2D} context */
    draw(context) {
        this.axis.draw(context, SECOND);
        LANES.forEach((_, index) => this.drawLane(context, index));
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} index
     */
    drawLane(context, index) {
        const { points, shown, axis } = this;
        const { title, series, format } = LANES[index];
        const bottom = CHART_TOP + (index + 1) * LANE_HEIGHT;
        const sums = shown.map(point => series.reduce((sum, name) => sum + points[name][point], 0));
        const peak = sums.reduce((a, b) => Math.max(a, b), 0);

        // Without a gutter, the labels take the top of the lane.
        const room = LANE_HEIGHT - (axis.isNarrow ? 16 : 5);
        const [x, y] = axis.isNarrow ? [context.measureText(`${title}  `).width, bottom - 31] : [0, bottom - 11];
        context.fillStyle = themeColor("ink");
        context.fillText(title, 0, axis.isNarrow ? y : y - 14);
        context.fillStyle = themeColor("dim");
        context.fillText(peak > 0 ? `peak ${format(peak)}` : "none", x, y);

        // Where points share a pixel, the highest shows. So each series covers those above it.
        for (const name of peak > 0 ? [...series].reverse() : []) {
            const heights = new Uint8Array(Math.ceil(axis.right));
            shown.forEach((point, at) => {
                const height = Math.round(sums[at] / peak * room);
                const left = Math.round(axis.place(points.since[point]));
                for (let x = Math.max(left, Math.round(axis.place(points.until[point])) - 1); x >= left; x--)
                    heights[x] = Math.max(heights[x], height);
                sums[at] = Math.max(0, sums[at] - points[name][point]);
            });
            context.fillStyle = themeColor(name);
            heights.forEach((height, x) => height && context.fillRect(x, bottom - height, 1, height));
        }
        context.fillStyle = themeColor("line");
        context.fillRect(axis.left, bottom, axis.right, 1);
    }
}
