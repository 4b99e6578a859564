// The timeline as a heat map: minutes run across, and each minute's seconds run down.

import { themeColor } from "../../render/assets/theme.js";
import { CHART_HEIGHT, CHART_TOP, TimeAxis } from "./chart.js";
import { readingOf } from "./lanes.js";
import { joinRanges, MINUTE, overlaps, SECOND } from "./time.js";

/** @typedef {import("./api.js").Range} Range */
/** @typedef {import("./chart.js").Cell} Cell */
/** @typedef {import("./chart.js").Point} Point */

const ROWS = MINUTE / SECOND;
const SECOND_HEIGHT = CHART_HEIGHT / ROWS;
/** In pixels. Where minutes are narrower, several share a column. */
const NARROWEST_COLUMN = 4;
const NO_STEP = -1;

/**
 * @param {Float64Array} values which it sorts
 * @returns {number}
 */
function median(values) {
    return values.sort()[values.length >> 1] || 0;
}

/** How unusual a reading is. A stall may show as less CPU or as more waiting, so both ways count. */
class HeatScale {
    /** @param {Float64Array} values in thousandths of a thread */
    constructor(values) {
        this.usual = median(values);
        this.least = values[0] || 0;
        this.most = values[values.length - 1] || 0;
        // Where nothing happened, the noise must not take the strongest colours.
        this.noise = Math.max(8 * median(values.map(value => Math.abs(value - this.usual))), 50);
        this.below = Math.max(this.usual - this.least, Math.min(this.noise, this.usual));
        this.above = Math.max(this.most - this.usual, this.noise);
    }

    /**
     * @param {number} value
     * @returns {number} from -1, through 0 for the usual, to 1
     */
    heat(value) {
        return (value - this.usual) / (value < this.usual ? this.below : this.above);
    }

    /**
     * Under a light load, chance leaves many a second empty, but hardly three in a row.
     * @param {number[]} values of each second
     * @param {number} step
     * @returns {number} its heat, or less for a lone dip within the noise
     */
    heatAmong(values, step) {
        if (values[step] >= this.usual)
            return this.heat(values[step]);
        const at = (/** @type {number} */ offset) => step + offset in values ? values[step + offset] : this.usual;
        const highestFrom = (/** @type {number} */ first) => Math.max(at(first), at(first + 1), at(first + 2));
        const lasting = this.heat(Math.min(highestFrom(-2), highestFrom(-1), highestFrom(0)));
        return Math.min(lasting, (values[step] - this.usual) / Math.max(this.below, this.noise));
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @returns {(box: import("./chart.js").Box, heat: number) => void}
     */
    painter(context) {
        const [usual, more, less] = ["heat-usual", "heat-more", "heat-less"].map(themeColor);
        return ({ left, right, top, bottom }, heat) => {
            context.fillStyle = usual;
            context.fillRect(left, top, right - left, bottom - top);
            context.globalAlpha = heat ** 2;
            context.fillStyle = heat > 0 ? more : less;
            context.fillRect(left, top, right - left, bottom - top);
            context.globalAlpha = 1;
        };
    }
}

export class HeatMap {
    /**
     * @param {import("./api.js").Steps | null} steps of a second each
     * @param {string} series
     * @param {Range} span
     * @param {number} width
     */
    constructor(steps, series, span, width) {
        const [since, until] = [Math.floor(span.since / MINUTE) * MINUTE, Math.ceil(span.until / MINUTE) * MINUTE];
        this.axis = new TimeAxis({ since, until }, width, 24);
        this.series = series;
        this.steps = steps || { since, covered: [], spread: [], mean: {} };
        this.values = this.steps.mean[series] || [];
        const minutes = (until - since) / MINUTE;
        this.columnLength = Math.ceil(minutes * NARROWEST_COLUMN / (this.axis.right - this.axis.left)) * MINUTE;

        // A reading over a sliver of a second says little.
        const shown = [...this.values.keys()].filter(step =>
            this.steps.covered[step] >= SECOND / 2 && overlaps(span, this.rangeOf(step)));
        this.scale = new HeatScale(Float64Array.from(shown.map(step => this.values[step])));
        this.heats = this.values.map((_, step) => this.scale.heatAmong(this.values, step));
        /** For each column and row, the most unusual of the seconds that share it. */
        this.cells = new Int32Array(Math.ceil((until - since) / this.columnLength) * ROWS).fill(NO_STEP);
        for (const step of shown) {
            const cell = this.cellOf(this.steps.since + step * SECOND);
            this.cells[cell] = this.moreUnusual(this.cells[cell], step);
        }
    }

    /**
     * @param {number} step
     * @returns {Range}
     */
    rangeOf(step) {
        const since = this.steps.since + step * SECOND;
        return { since, until: since + SECOND };
    }

    /**
     * @param {number} time
     * @returns {number}
     */
    cellOf(time) {
        const column = Math.floor((time - this.axis.span.since) / this.columnLength);
        return column * ROWS + Math.floor(time % MINUTE / SECOND);
    }

    /**
     * @param {Point} point
     * @returns {number}
     */
    cellUnder({ x, y }) {
        const row = Math.max(0, Math.min(Math.floor((y - CHART_TOP) / SECOND_HEIGHT), ROWS - 1));
        return this.cellOf(Math.floor(this.axis.timeAt(x) / MINUTE) * MINUTE + row * SECOND);
    }

    /**
     * @param {number} first a step
     * @param {number} second
     * @returns {number}
     */
    moreUnusual(first, second) {
        const strength = (/** @type {number} */ step) => step === NO_STEP ? -1 : Math.abs(this.heats[step]);
        return strength(second) > strength(first) ? second : first;
    }

    /**
     * @param {number} cell
     * @param {number} step which of the column's minutes is meant
     * @returns {Range} the cell's second in that minute
     */
    secondAt(cell, step) {
        const minute = step === NO_STEP ? this.axis.span.since + Math.floor(cell / ROWS) * this.columnLength :
            Math.floor(this.rangeOf(step).since / MINUTE) * MINUTE;
        const since = minute + cell % ROWS * SECOND;
        return { since, until: since + SECOND };
    }

    /**
     * @param {Point} point
     * @returns {Cell}
     */
    cellAt(point) {
        const cell = this.cellUnder(point);
        const step = this.cells[cell];
        const range = this.secondAt(cell, step);
        const isMean = this.steps.spread.some(window => overlaps(window, range));
        const readings = step === NO_STEP ? [] : [readingOf(this.series, this.values[step] / 1e3)];
        return { range, exact: !isMean, readings, note: isMean ? "The mean of a window that has no seconds" : "" };
    }

    /**
     * A drag down one column stays in one of its minutes: that of the strongest cell that it crosses.
     * @param {Point} from
     * @param {Point} to
     * @returns {Range}
     */
    rangeBetween(from, to) {
        const [first, last] = [from, to].map(point => this.cellUnder(point)).sort((a, b) => a - b);
        if (Math.floor(first / ROWS) !== Math.floor(last / ROWS))
            return joinRanges(this.cellAt(from).range, this.cellAt(to).range);
        const step = this.cells.subarray(first, last + 1).reduce((a, b) => this.moreUnusual(a, b));
        return joinRanges(this.secondAt(first, step), this.secondAt(last, step));
    }

    /**
     * @param {number} first a cell
     * @param {number} last
     * @returns {import("./chart.js").Box} with those at its corners
     */
    box(first, last) {
        const edge = (/** @type {number} */ column) =>
            Math.round(this.axis.place(this.axis.span.since + column * this.columnLength));
        return {
            left: edge(Math.floor(first / ROWS)),
            right: edge(Math.floor(last / ROWS) + 1),
            top: CHART_TOP + first % ROWS * SECOND_HEIGHT,
            bottom: CHART_TOP + (last % ROWS + 1) * SECOND_HEIGHT,
        };
    }

    /**
     * @param {Range} range
     * @returns {import("./chart.js").Box[]} the end of its first minute, whole ones, and the start of its last
     */
    boxes(range) {
        const since = Math.max(range.since, this.axis.span.since);
        const until = Math.min(range.until, this.axis.span.until);
        const wholeSince = Math.min(Math.ceil(since / MINUTE) * MINUTE, until);
        const wholeUntil = Math.max(Math.floor(until / MINUTE) * MINUTE, wholeSince);
        return [[since, wholeSince], [wholeSince, wholeUntil], [wholeUntil, until]].filter(([from, to]) => from < to)
            .map(([from, to]) => this.box(this.cellOf(from), this.cellOf(to - 1)));
    }

    /** @param {CanvasRenderingContext2D} context */
    draw(context) {
        const { axis, scale } = this;
        axis.draw(context, MINUTE);
        const fill = scale.painter(context);
        this.cells.forEach((step, cell) => step === NO_STEP || fill(this.box(cell, cell), this.heats[step]));

        context.fillStyle = themeColor("dim");
        for (const second of ["00", "15", "30", "45"])
            context.fillText(`:${second}`, axis.left - 22, CHART_TOP + Number(second) * SECOND_HEIGHT + 4);
        if (axis.isNarrow || this.values.length === 0)
            return;
        const { most, usual, least } = scale;
        Object.entries({ most, usual, least }).forEach(([label, value], index) => {
            const top = CHART_TOP + 8 + 40 * index;
            fill({ left: 0, right: 8, top, bottom: top + 24 }, scale.heat(value));
            context.fillStyle = themeColor("ink");
            context.fillText(label, 13, top + 6);
            context.fillStyle = themeColor("dim");
            context.fillText(readingOf(this.series, value / 1e3).value, 13, top + 19);
        });
    }
}
