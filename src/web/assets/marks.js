// The incidents' marks above the timeline. Each incident has one, wherever its time lies.

import { button, element } from "../../render/assets/dom.js";
import { formatTime, SECOND } from "./time.js";
import { countOf } from "./wording.js";

/** @typedef {import("./api.js").Mark} Mark */
/** @typedef {{left: number, side: string, marks: Mark[]}} Cluster `side` is where they lie if not in the span */

/** In pixels. Marks that would be closer than this are one. */
const MARK_WIDTH = 26;

/**
 * @param {Mark[]} marks
 * @param {import("./api.js").Range} span
 * @param {(time: number) => number} place
 * @returns {Cluster[]}
 */
function clusterMarks(marks, span, place) {
    /** @type {(mark: Mark) => string} */
    const sideOf = ({ time }) => time + SECOND <= span.since ? "earlier" : time >= span.until ? "later" : "";
    const room = (/** @type {string} */ side) => MARK_WIDTH * (marks.some(mark => sideOf(mark) === side) ? 2 : 0.5);
    const [first, last] = [place(span.since), place(span.until)];
    const [least, most] = [first + room("earlier"), last - room("later")];

    /** @type {Cluster[]} */
    const clusters = [];
    for (const mark of marks) {
        const side = sideOf(mark);
        const left = side === "earlier" ? first + 0.7 * MARK_WIDTH : side === "later" ? last - 0.7 * MARK_WIDTH :
            Math.max(least, Math.min(place(mark.time), most));
        const open = clusters[clusters.length - 1];
        if (open && open.side === side && left - open.left < MARK_WIDTH)
            open.marks.push(mark);
        else
            clusters.push({ left, side, marks: [mark] });
    }
    return clusters;
}

/**
 * @param {Cluster} cluster
 * @param {import("./app.js").App} app
 * @returns {HTMLElement} a button for one incident, and a menu for several
 */
function clusterControl({ side, marks }, app) {
    const isOpen = marks.some(({ name }) => name === app.state.incident);
    const count = marks.length > 1 ? String(marks.length) : "!";
    const label = side === "earlier" ? `‹ ${count}` : side === "later" ? `${count} ›` : count;
    const entries = marks.map(({ name, trigger, time }) => {
        const hint = `Incident ${trigger}, ${formatTime(time)}`;
        const entry = button(marks.length > 1 ? `${formatTime(time)} · ${trigger}` : label, hint,
            () => app.openIncident(name));
        entry.setAttribute("aria-label", hint);
        entry.setAttribute("aria-current", String(name === app.state.incident));
        return entry;
    });
    if (marks.length === 1) {
        entries[0].className = "incident";
        return entries[0];
    }
    const title = countOf(marks.length, `${side} incident`.trim());
    return element("details", { class: "menu" },
        element("summary", { class: "incident", title, "aria-label": `${title}, from ${formatTime(marks[0].time)}`,
            "aria-current": String(isOpen) }, label),
        element("div", {}, ...entries.reverse()));
}

/**
 * @param {import("./app.js").App} app
 * @param {Mark[]} marks
 * @param {import("./api.js").Range} span
 * @param {(time: number) => number} place
 * @returns {HTMLElement[]}
 */
export function incidentMarks(app, marks, span, place) {
    return clusterMarks(marks, span, place).map(cluster => {
        const isLeft = cluster.left < place(span.until) / 2;
        const holder = element("div", { class: isLeft ? "mark left" : "mark" }, clusterControl(cluster, app));
        holder.style.left = `${Math.round(cluster.left)}px`;
        return holder;
    });
}
