// The timeline: dragging over it chooses a range.

import { button, element, freshContext, legendEntry, showNear } from "../../render/assets/dom.js";
import { onThemeChange } from "../../render/assets/theme.js";
import { AXIS_HEIGHT, drawLanes, GUTTER, LANES, MARK_HEIGHT, TIMELINE_HEIGHT } from "./lanes.js";
import { formatRange, formatTime } from "./time.js";

/** @typedef {import("./api.js").Range} Range */

export class TimelineChart {
    /**
     * @param {(range: Range, other: boolean) => void} onRange `other` if Shift was held
     * @param {(name: string) => void} onIncident
     */
    constructor(onRange, onIncident) {
        this.onRange = onRange;
        this.onIncident = onIncident;
        /** @type {import("./api.js").Timeline | null} */
        this.timeline = null;
        this.span = { since: 0, until: 1 };
        this.width = 0;
        /** @type {Record<string, Range | null>} by the class of its band */
        this.ranges = {};
        /** @type {number | null} */
        this.dragStart = null;

        this.canvas = element("canvas");
        this.bands = element("div");
        this.marks = element("div");
        this.tooltip = element("div", { class: "tooltip", hidden: "" });
        this.root = element("div", {
            class: "timeline",
            tabindex: "0",
            role: "application",
            "aria-label": "Timeline. The left and right arrows move the selection.",
        }, this.canvas, this.bands, this.marks, this.tooltip);
        this.root.style.height = `${TIMELINE_HEIGHT}px`;
        this.listen();
    }

    listen() {
        const { canvas } = this;
        canvas.addEventListener("pointerdown", event => {
            if (event.button !== 0)
                return;
            canvas.setPointerCapture(event.pointerId);
            this.dragStart = this.timeAt(event);
        });
        canvas.addEventListener("pointermove", event => {
            this.setRanges({ dragged: this.dragged(event) });
            this.describe(event);
        });
        canvas.addEventListener("pointerup", event => {
            const range = this.dragged(event);
            if (range)
                this.onRange(range, event.shiftKey);
        });
        canvas.addEventListener("lostpointercapture", () => {
            this.dragStart = null;
            this.setRanges({ dragged: null });
        });
        canvas.addEventListener("pointerleave", () => { this.tooltip.hidden = true; });
        this.root.addEventListener("keydown", event => this.step(event));
        new ResizeObserver(() => this.draw()).observe(this.root);
        onThemeChange(() => this.draw());
    }

    /**
     * @param {import("./api.js").Timeline} timeline
     * @param {Range} span
     */
    show(timeline, span) {
        if (timeline === this.timeline && span.since === this.span.since && span.until === this.span.until)
            return;
        this.timeline = timeline;
        this.span = span;
        this.draw();
    }

    /**
     * @param {number} time
     * @returns {number} pixels from the left, kept inside the chart
     */
    place(time) {
        const part = (time - this.span.since) / (this.span.until - this.span.since);
        return GUTTER + Math.max(0, Math.min(1, part)) * (this.width - GUTTER);
    }

    /**
     * @param {MouseEvent} event
     * @returns {number}
     */
    timeAt(event) {
        const x = event.clientX - this.canvas.getBoundingClientRect().left - GUTTER;
        const part = Math.max(0, Math.min(1, x / (this.width - GUTTER)));
        return Math.round(this.span.since + part * (this.span.until - this.span.since));
    }

    /**
     * @param {number} time
     * @returns {number} the point that covers it, or -1
     */
    pointAt(time) {
        if (!this.timeline)
            return -1;
        const { since = [], until } = this.timeline.points;
        return since.findIndex((start, point) => start <= time && time < until[point]);
    }

    /**
     * @param {MouseEvent} event
     * @returns {Range | null} widened to whole points, so that a click gives one
     */
    dragged(event) {
        if (this.dragStart === null || !this.timeline)
            return null;
        const since = Math.min(this.dragStart, this.timeAt(event), this.span.until - 1);
        const until = Math.max(this.dragStart, this.timeAt(event), since + 1);
        const [first, last] = [this.pointAt(since), this.pointAt(until - 1)];
        const { points } = this.timeline;
        return { since: first < 0 ? since : points.since[first], until: last < 0 ? until : points.until[last] };
    }

    /** @param {KeyboardEvent} event */
    step(event) {
        const range = this.ranges.selection;
        const direction = ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) - 1;
        if (!range || Math.abs(direction) !== 1 || event.altKey)
            return;
        event.preventDefault();
        const shift = direction * (range.until - range.since);
        this.onRange({ since: range.since + shift, until: range.until + shift }, event.shiftKey);
    }

    /** @param {MouseEvent} event */
    describe(event) {
        const point = this.pointAt(this.timeAt(event));
        this.tooltip.hidden = true;
        if (!this.timeline || (point < 0 && !this.ranges.dragged))
            return;
        const { points } = this.timeline;
        const rows = LANES.flatMap(({ title, series, format }) => series.flatMap(name => {
            const value = this.ranges.dragged ? 0 : points[name][point];
            return value === 0 ? [] : element("tr", {},
                element("th", {}, legendEntry(`var(--${name})`, series.length > 1 ? `${title}: ${name}` : title)),
                element("td", {}, format(value)));
        }));
        const range = this.ranges.dragged || { since: points.since[point], until: points.until[point] };
        this.tooltip.replaceChildren(element("strong", {}, formatRange(range)), element("table", {}, ...rows));
        showNear(this.tooltip, event.clientX, event.clientY);
    }

    /** @param {Record<string, Range | null>} changes */
    setRanges(changes) {
        this.ranges = { ...this.ranges, ...changes };
        this.bands.replaceChildren(...Object.entries(this.ranges).flatMap(([name, range]) => {
            if (!range || range.until <= this.span.since || range.since >= this.span.until)
                return [];
            const left = Math.min(this.place(range.since), this.width - 4);
            const right = this.width - this.place(range.until);
            const band = element("div", { class: `band ${name}` });
            band.style.inset = `${MARK_HEIGHT}px ${right}px ${AXIS_HEIGHT - 1}px ${left}px`;
            return band;
        }));
    }

    draw() {
        this.width = this.root.clientWidth;
        const context = freshContext(this.canvas, this.width, TIMELINE_HEIGHT);
        if (!this.timeline)
            return;
        drawLanes(context, this.timeline, this.span, time => this.place(time));
        this.setRanges({});
        const shown = this.timeline.incidents.filter(({ time }) => time >= this.span.since - 1e3);
        this.marks.replaceChildren(...shown.flatMap(({ name, trigger, time }) => {
            const mark = button("", `Incident ${trigger}, ${formatTime(time)}`, () => this.onIncident(name));
            mark.className = "incident";
            mark.style.left = `${this.place(time)}px`;
            return time < this.span.until ? mark : [];
        }));
    }
}
