// The timeline: dragging over it chooses a range.

import { element, freshContext, legendEntry, showNear } from "../../render/assets/dom.js";
import { onThemeChange } from "../../render/assets/theme.js";
import { CHART_BOTTOM, TIMELINE_HEIGHT } from "./chart.js";
import { findingRange } from "./findings.js";
import { HeatMap } from "./heat.js";
import { Lanes } from "./lanes.js";
import { incidentMarks } from "./marks.js";
import { refill } from "./screen.js";
import { formatRange, overlaps, parseRange, rangeText } from "./time.js";

/** @typedef {import("./chart.js").Point} Point */

const THINNEST_BAND = 6;

export class TimelineView {
    /** @param {import("./app.js").App} app */
    constructor(app) {
        this.app = app;
        /** @type {Lanes | HeatMap | null} */
        this.chart = null;
        /** @type {unknown[]} what the chart was drawn from */
        this.drawn = [];
        /** @type {{from: Point, to: Point} | null} */
        this.drag = null;

        this.canvas = element("canvas", {
            tabindex: "0",
            role: "application",
            "aria-label": "Timeline. The left and right arrows move the selection, and plus and minus zoom.",
        });
        this.bands = element("div");
        this.findings = element("div");
        this.marks = element("div", { role: "group", "aria-label": "Incidents" });
        this.tooltip = element("div", { class: "tooltip", hidden: "" });
        this.root = element("div", { class: "timeline" },
            this.canvas, this.findings, this.bands, this.marks, this.tooltip);
        this.root.style.height = `${TIMELINE_HEIGHT}px`;
        this.listen();
    }

    listen() {
        const { canvas } = this;
        canvas.addEventListener("pointerdown", event => {
            if (event.button !== 0)
                return;
            canvas.setPointerCapture(event.pointerId);
            this.drag = { from: this.pointOf(event), to: this.pointOf(event) };
        });
        canvas.addEventListener("pointermove", event => this.follow(event));
        canvas.addEventListener("pointerup", event => {
            this.follow(event);
            const dragged = this.dragged();
            if (dragged)
                this.app.chooseRange(dragged.range, { exact: dragged.exact, other: event.shiftKey });
        });
        canvas.addEventListener("lostpointercapture", () => {
            this.drag = null;
            this.showBands();
        });
        canvas.addEventListener("pointerleave", () => { this.tooltip.hidden = true; });
        canvas.addEventListener("keydown", event => this.handleKey(event));
        new ResizeObserver(() => this.update()).observe(this.root);
        onThemeChange(() => {
            this.drawn = [];
            this.update();
        });
    }

    /**
     * @param {MouseEvent} event
     * @returns {Point}
     */
    pointOf(event) {
        const { left, top } = this.canvas.getBoundingClientRect();
        return { x: event.clientX - left, y: event.clientY - top };
    }

    /** @returns {import("./chart.js").Cell | null} whole cells, so that a click gives one */
    dragged() {
        const { chart, drag } = this;
        if (!chart || !drag)
            return null;
        const exact = chart.cellAt(drag.from).exact || chart.cellAt(drag.to).exact;
        return { range: chart.rangeBetween(drag.from, drag.to), exact, readings: [] };
    }

    /** @param {MouseEvent} event */
    follow(event) {
        if (this.drag) {
            this.drag.to = this.pointOf(event);
            this.showBands();
        }
        const cell = this.dragged() || (this.chart && this.chart.cellAt(this.pointOf(event)));
        this.tooltip.hidden = true;
        if (!cell || (!this.drag && !cell.exact && cell.readings.length === 0))
            return;
        const rows = cell.readings.map(({ series, label, value }) =>
            element("tr", {}, element("th", {}, legendEntry(`var(--${series})`, label)), element("td", {}, value)));
        this.tooltip.replaceChildren(element("strong", {}, formatRange(cell.range)), element("table", {}, ...rows),
            cell.note || "");
        showNear(this.tooltip, event.clientX, event.clientY);
    }

    /** @param {KeyboardEvent} event */
    handleKey(event) {
        const { app } = this;
        const action = new Map([
            ["ArrowLeft", () => app.moveSelection(-1)],
            ["ArrowRight", () => app.moveSelection(1)],
            ["+", () => app.zoomIn()],
            ["-", () => app.zoomOut()],
        ]).get(event.key);
        if (!action || event.altKey || event.ctrlKey || event.metaKey)
            return;
        event.preventDefault();
        // Each step is a merge for the server and an entry in the history.
        if (!event.repeat)
            action();
    }

    showBands() {
        const { app, chart } = this;
        const dragged = this.dragged();
        const baseline = parseRange(app.state.baseline);
        const ranges = { baseline, selection: app.selection, dragged: dragged && dragged.range };
        refill(this.bands, Object.entries(ranges).flatMap(([name, range]) => {
            if (!chart || !range || !overlaps(range, chart.axis.span))
                return [];
            return chart.boxes(range).map(({ left, right, top, bottom }) => {
                const band = element("div", { class: `band ${name}` });
                const [width, height] = [right - left, bottom - top].map(size => Math.max(size, THINNEST_BAND));
                Object.assign(band.style, {
                    left: `${Math.min((left + right - width) / 2, chart.axis.right - width)}px`,
                    top: `${(top + bottom - height) / 2}px`,
                    width: `${width}px`,
                    height: `${height}px`,
                });
                return band;
            });
        }));
    }

    /** @param {import("./chart.js").TimeAxis} axis */
    underlineFindings(axis) {
        refill(this.findings, this.app.findings.map(findingRange).map(({ since, until }) => {
            const line = element("div", { class: "underline" });
            const width = Math.max(axis.place(until) - axis.place(since), THINNEST_BAND);
            const left = Math.min((axis.place(since) + axis.place(until) - width) / 2, axis.right - width);
            Object.assign(line.style, { left: `${left}px`, width: `${width}px`, top: `${CHART_BOTTOM + 2}px` });
            return line;
        }));
    }

    update() {
        const { timeline, seconds, span, state: { heat }, replies } = this.app;
        this.root.setAttribute("aria-busy", String(replies.busy("seconds")));
        const width = this.root.clientWidth;
        if (!timeline || !span || width === 0)
            return;
        const inputs = [timeline, seconds, heat, rangeText(span), width];
        if (!this.chart || inputs.some((input, index) => input !== this.drawn[index])) {
            this.chart = heat ? new HeatMap(seconds, heat, span, width) : new Lanes(timeline, seconds, span, width);
            this.chart.draw(freshContext(this.canvas, width, TIMELINE_HEIGHT));
            this.drawn = inputs;
        }
        const { axis } = this.chart;
        refill(this.marks, incidentMarks(this.app, timeline.incidents, span, time => axis.place(time)));
        this.underlineFindings(axis);
        this.showBands();
    }
}
