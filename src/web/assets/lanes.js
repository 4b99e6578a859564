// The timeline as a lane for each kind of reading.

import { themeColor } from "../../render/assets/theme.js";
import { formatNumber, formatWeight } from "../../render/assets/units.js";
import { CHART_BOTTOM, CHART_HEIGHT, CHART_TOP, TimeAxis } from "./chart.js";
import { joinRanges, overlaps, SECOND } from "./time.js";

/** @typedef {import("./api.js").Range} Range */
/** @typedef {import("./chart.js").Cell} Cell */

/**
 * Each lane stacks its series from the bottom up. Those are also the names of their colours.
 * @type {{title: string, series: string[], format: (value: number) => string}[]}
 */
const LANES = [
    { title: "CPU", series: ["cpu"], format: value => `${formatNumber(value)} cores` },
    {
        title: "Waiting",
        series: ["uninterruptible", "runqueue", "stopped", "sleep"],
        format: value => `${formatNumber(value, value < 10 ? 2 : 1)} threads`,
    },
    { title: "Memory", series: ["rss"], format: value => formatWeight(value, { name: "bytes", microseconds: 0 }) },
];

const LANE_HEIGHT = CHART_HEIGHT / LANES.length;

/**
 * @param {string} series
 * @param {number} value
 * @returns {Cell["readings"][0]}
 */
export function readingOf(series, value) {
    const lane = LANES.find(each => each.series.includes(series)) || LANES[0];
    const label = lane.series.length > 1 ? `${lane.title}: ${series}` : lane.title;
    return { series, label, value: lane.format(value) };
}

/** Readings as columns, with the times that each is of. */
class Points {
    /**
     * @param {Record<string, number[]>} columns
     * @param {Range} span until a new span's points come, the old ones stand in
     */
    constructor(columns, span) {
        const { since = [], until } = this.columns = columns;
        this.shown = [...since.keys()].filter(point => since[point] < span.until && until[point] > span.since);
    }

    /**
     * @param {number} time
     * @returns {{range: Range, values: Record<string, number>} | null}
     */
    at(time) {
        const { since, until } = this.columns;
        const point = this.shown.find(index => since[index] <= time && time < until[index]);
        return point === undefined ? null : {
            range: { since: since[point], until: until[point] },
            values: Object.fromEntries(Object.entries(this.columns).map(([name, column]) => [name, column[point]])),
        };
    }
}

/**
 * @param {import("./api.js").Steps} steps
 * @returns {Record<string, number[]>} as the windows' points
 */
function secondColumns({ since, covered, mean }) {
    // A reading over a sliver of a second would set the scale.
    const steps = [...covered.keys()].filter(step => covered[step] >= SECOND / 2);
    return Object.fromEntries([
        ["since", steps.map(step => since + step * SECOND)],
        ["until", steps.map(step => since + (step + 1) * SECOND)],
        ...Object.entries(mean).map(([name, values]) => [name, steps.map(step => values[step] / 1e3)]),
    ]);
}

export class Lanes {
    /**
     * @param {import("./api.js").Timeline} timeline
     * @param {import("./api.js").Steps | null} steps of a second each, if the span is short enough
     * @param {Range} span
     * @param {number} width
     */
    constructor({ points }, steps, span, width) {
        this.axis = new TimeAxis(span, width, 0);
        this.windows = new Points(points, span);
        this.seconds = new Points(steps ? secondColumns(steps) : {}, span);
        this.spread = steps ? steps.spread : [];
    }

    /**
     * @param {import("./chart.js").Point} point
     * @returns {Cell}
     */
    cellAt({ x }) {
        const time = this.axis.timeAt(x);
        const whole = this.windows.at(time);
        if (!whole)
            return { range: { since: time, until: time + 1 }, exact: false, readings: [] };
        const isDivided = whole.range.until - whole.range.since >= 2 * SECOND &&
            !this.spread.some(range => overlaps(range, { since: time, until: time + 1 }));
        const second = isDivided ? this.seconds.at(time) : null;
        const values = { ...whole.values, ...second && second.values };
        const readings = LANES.flatMap(({ series }) => series).filter(name => values[name] > 0)
            .map(name => readingOf(name, values[name]));
        return { range: (second || whole).range, exact: second !== null, readings };
    }

    /**
     * @param {import("./chart.js").Point} from
     * @param {import("./chart.js").Point} to
     * @returns {Range}
     */
    rangeBetween(from, to) {
        return joinRanges(this.cellAt(from).range, this.cellAt(to).range);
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
        const { axis } = this;
        const { title, series, format } = LANES[index];
        const { columns: points, shown } = series[0] in this.seconds.columns ? this.seconds : this.windows;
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
