// The timeline: dragging over it chooses a range.

import { element, freshContext, legendEntry, showNear } from "../../render/assets/dom.js";
import { onThemeChange } from "../../render/assets/theme.js";
import { TIMELINE_HEIGHT } from "./chart.js";
import { Lanes } from "./lanes.js";
import { incidentMarks } from "./marks.js";
import { refill } from "./screen.js";
import { formatRange, joinRanges, overlaps, parseRange, rangeText } from "./time.js";

/** @typedef {import("./chart.js").Cell} Cell */

const THINNEST_BAND = 6;

export class TimelineView {
    /** @param {import("./app.js").App} app */
    constructor(app) {
        this.app = app;
        /** @type {Lanes | null} */
        this.chart = null;
        /** @type {unknown[]} what the chart was drawn from */
        this.drawn = [];
        /** @type {{from: Cell, to: Cell} | null} */
        this.drag = null;

        this.canvas = element("canvas", {
            tabindex: "0",
            role: "application",
            "aria-label": "Timeline. The left and right arrows move the selection, and plus and minus zoom.",
        });
        this.bands = element("div");
        this.marks = element("div", { role: "group", "aria-label": "Incidents" });
        this.tooltip = element("div", { class: "tooltip", hidden: "" });
        this.root = element("div", { class: "timeline" }, this.canvas, this.bands, this.marks, this.tooltip);
        this.root.style.height = `${TIMELINE_HEIGHT}px`;
        this.listen();
    }

    listen() {
        const { canvas } = this;
        canvas.addEventListener("pointerdown", event => {
            const cell = this.cellUnder(event);
            if (event.button !== 0 || !cell)
                return;
            canvas.setPointerCapture(event.pointerId);
            this.drag = { from: cell, to: cell };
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
     * @returns {Cell | null}
     */
    cellUnder(event) {
        const { left } = this.canvas.getBoundingClientRect();
        return this.chart && this.chart.cellAt(event.clientX - left);
    }

    /** @returns {Cell | null} whole cells, so that a click gives one */
    dragged() {
        if (!this.drag)
            return null;
        const { from, to } = this.drag;
        return { range: joinRanges(from.range, to.range), exact: from.exact || to.exact, readings: [] };
    }

    /** @param {MouseEvent} event */
    follow(event) {
        const under = this.cellUnder(event);
        if (this.drag && under) {
            this.drag.to = under;
            this.showBands();
        }
        const cell = this.dragged() || under;
        this.tooltip.hidden = true;
        if (!cell || (!this.drag && cell.readings.length === 0))
            return;
        const rows = cell.readings.map(({ series, label, value }) =>
            element("tr", {}, element("th", {}, legendEntry(`var(--${series})`, label)), element("td", {}, value)));
        this.tooltip.replaceChildren(element("strong", {}, formatRange(cell.range)), element("table", {}, ...rows));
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

    update() {
        const { timeline, span } = this.app;
        const width = this.root.clientWidth;
        if (!timeline || !span || width === 0)
            return;
        const inputs = [timeline, rangeText(span), width];
        if (!this.chart || inputs.some((input, index) => input !== this.drawn[index])) {
            this.chart = new Lanes(timeline, span, width);
            this.chart.draw(freshContext(this.canvas, width, TIMELINE_HEIGHT));
            this.drawn = inputs;
        }
        const { axis } = this.chart;
        refill(this.marks, incidentMarks(this.app, timeline.incidents, span, time => axis.place(time)));
        this.showBands();
    }
}
