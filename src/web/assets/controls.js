// The page's buttons. They are made afresh from the state, and change it through the app.

import { button, element, setPressed } from "../../render/assets/dom.js";
import { DAY, HOUR, MINUTE, rangeEnds } from "./time.js";

/** @typedef {import("./app.js").App} App */

/** @type {Record<string, string>} the others are just capitalised */
const TYPE_LABELS = { cpu: "On-CPU", offcpu: "Off-CPU", wall: "Mixed" };

/** @type {Record<string, number>} */
export const SPANS = { "15m": 15 * MINUTE, "1h": HOUR, "6h": 6 * HOUR, "24h": DAY, "All": Infinity };

const DOWNLOADS = [
    ["html", "Flame graph (HTML)"],
    ["svg", "Flame graph (SVG)"],
    ["folded", "Folded stacks"],
    ["pprof", "pprof"],
    ["speedscope", "speedscope"],
];

/**
 * @param {App} app
 * @param {"type" | "span" | "tab" | "dragging"} key
 * @param {string[][]} choices each a value, a label and a hint
 * @returns {HTMLElement}
 */
function segments(app, key, choices) {
    return element("span", { class: "segments" }, ...choices.map(([value, label, hint]) => {
        const choice = button(label, hint, () => app.go({ [key]: value }));
        setPressed(choice, app.state[key] === value);
        return choice;
    }));
}

/**
 * @param {App} app
 * @returns {HTMLElement[]}
 */
export function headerControls(app) {
    const picker = element("select", { "aria-label": "Target" },
        ...app.targets.map(name => element("option", {}, name)));
    picker.value = app.state.target;
    picker.hidden = app.targets.length === 0;
    picker.addEventListener("change", () => app.openTarget(picker.value));
    const types = (app.timeline ? app.timeline.types : []).map(({ name, title }) =>
        [name, TYPE_LABELS[name] || name[0].toUpperCase() + name.slice(1), title]);
    return [picker, segments(app, "type", types)];
}

/**
 * @param {App} app
 * @returns {HTMLElement[]}
 */
export function timelineControls(app) {
    const comparing = app.state.dragging !== "";
    const compare = button("Compare", "Show the difference from another range (or Shift-drag)",
        () => app.go({ dragging: comparing ? "" : "baseline", baseline: "", zoom: "" }));
    setPressed(compare, comparing);
    const dragging = segments(app, "dragging", [
        ["baseline", "Drag baseline", "Dragging over the timeline sets the baseline"],
        ["selection", "Drag selection", "Dragging over the timeline sets the selection"],
    ]);
    dragging.hidden = !comparing;

    const latest = button("Latest", "Select the newest 15 minutes", () => app.showLatest());
    const zoom = button("Zoom in", "Spread the selection over the timeline",
        () => app.go({ span: rangeEnds(app.selection()).join("/") }));
    const spans = Object.keys(SPANS).map(name => [name, name, "How much the timeline shows"]);
    return [dragging, compare, element("span", { class: "segments" }, latest, zoom), segments(app, "span", spans)];
}

/**
 * @param {App} app
 * @param {"focus" | "ignore"} key
 * @returns {HTMLInputElement}
 */
export function filterInput(app, key) {
    const input = element("input", { type: "search", class: key, placeholder: "frame (regex)", spellcheck: "false" });
    // Only "search" fires when the box's own button clears it.
    for (const event of ["change", "search"])
        input.addEventListener(event, () => app.state[key] === input.value || app.go({ [key]: input.value }));
    return input;
}

/**
 * @param {App} app
 * @returns {HTMLElement}
 */
export function tabControls(app) {
    return segments(app, "tab", [
        ["flame", "Flame graph", "The selected stacks"],
        ["top", "Top", "The heaviest functions"],
        ["snapshot", "Threads now", "Take a snapshot of every thread's stack"],
    ]);
}

/**
 * @param {App} app
 * @returns {HTMLElement}
 */
export function downloadMenu(app) {
    const formats = app.state.baseline ? DOWNLOADS.slice(0, 2) : DOWNLOADS;
    const links = formats.map(([format, label]) =>
        element("a", { href: app.profilePath("download", { format, reverse: app.state.reversed ? "1" : "" }) }, label));
    const list = element("div", {}, ...links);
    const menu = element("details", { class: "menu" }, element("summary", {}, "Download"), list);
    list.addEventListener("click", () => { menu.open = false; });
    menu.hidden = app.profile === null || app.state.tab === "snapshot";
    return menu;
}
