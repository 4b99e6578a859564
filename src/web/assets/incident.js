// An incident: why it fired, the readings that led there, and what it saved beside its profile.

import { element } from "../../render/assets/dom.js";
import { formatNumber, formatWeight } from "../../render/assets/units.js";
import { segments } from "./controls.js";
import { counterView } from "./counters.js";
import { snapshotView } from "./snapshot.js";
import { formatClock, formatTime, SECOND } from "./time.js";
import { capitalised, countOf } from "./wording.js";

/** @typedef {import("./api.js").Trigger} Trigger */

/**
 * @param {Trigger} trigger
 * @param {number} value
 * @returns {string}
 */
function formatReading({ unit }, value) {
    if (unit === "bytes")
        return formatWeight(value, { name: unit, microseconds: 0 });
    return unit === "percent" ? `${formatNumber(value, 1)}%` : countOf(value, (unit || "time").replace(/s$/, ""));
}

/**
 * @param {Trigger} trigger
 * @returns {HTMLElement}
 */
function describeCause(trigger) {
    const { by_hand, when, for_seconds, capture_seconds, frequency, readings } = trigger;
    const condition = element("code", {}, when || "");
    const why = by_hand ? ["It was fired by hand.", ...when ? [" Its condition is ", condition, "."] : []] :
        [condition, for_seconds > 0 ? ` had held for ${formatNumber(for_seconds)} s.` : " held."];
    const last = readings.slice(-1).map(({ value }) => ` The last reading was ${formatReading(trigger, value)}.`);
    return element("p", { class: "cause" }, ...why, ...last,
        ` The capture was set to ${formatNumber(capture_seconds)} s at ${frequency} Hz.`);
}

/**
 * @param {Trigger} trigger
 * @returns {HTMLElement[]} a bar for each reading, with those that made it fire set off
 */
function readingChart(trigger) {
    const readings = trigger.readings.map(({ time, value }) => ({ time: Date.parse(time), value }));
    if (readings.length === 0)
        return [];
    const [first, last] = [readings[0], readings[readings.length - 1]];
    const peak = Math.max(...readings.map(({ value }) => value));
    // Readings are a second apart, give or take.
    const heldSince = trigger.by_hand ? Infinity : last.time - (trigger.for_seconds + 0.5) * SECOND;
    const bars = readings.map(({ time, value }) => {
        const label = `${formatClock(time, true)}: ${formatReading(trigger, value)}`;
        const bar = element("i", { class: time >= heldSince ? "held" : "" });
        bar.style.height = `${peak > 0 ? 100 * value / peak : 0}%`;
        return element("li", { title: label, "aria-label": label }, bar);
    });
    return [element("figure", { class: "readings" },
        element("ol", { "aria-label": "Readings" }, ...bars),
        element("figcaption", {}, element("span", {}, formatClock(first.time, true)),
            element("span", {}, `${countOf(readings.length, "reading")}, peak ${formatReading(trigger, peak)}`),
            element("span", {}, formatClock(last.time, true))))];
}

/**
 * @param {import("./app.js").App} app
 * @param {import("./api.js").Incident["snapshots"]} snapshots
 * @returns {HTMLElement}
 */
function savedThreads(app, snapshots) {
    const moments = Object.keys(snapshots);
    const shown = moments.includes(app.state.moment) ? app.state.moment : moments[0];
    if (!shown)
        return element("p", {}, "No snapshot of the threads was saved.");
    const choices = moments.map(moment => [moment, capitalised(moment), `The threads at the capture's ${moment}`]);
    return snapshotView(app.state.target, snapshots[shown],
        segments("Snapshot", choices, shown, moment => app.go({ moment })));
}

/**
 * @param {import("./app.js").App} app
 * @param {import("./api.js").Incident} incident
 * @returns {HTMLElement[]}
 */
export function incidentView(app, { trigger, snapshots, counters, warnings }) {
    const why = trigger ? [
        element("h2", {}, `${trigger.name} fired on ${formatTime(Date.parse(trigger.fired))}`),
        describeCause(trigger),
        ...readingChart(trigger),
    ] : [element("h2", {}, app.state.incident), element("p", {}, "Why it fired was not saved.")];
    return [element("div", { class: "incident-parts" },
        element("div", { class: "story" },
            element("section", { class: "card" }, ...why,
                ...warnings.map(warning => element("p", { class: "banner" }, capitalised(warning)))),
            savedThreads(app, snapshots)),
        element("section", { class: "card" }, element("h2", {}, "Counters"), ...counterView(counters)))];
}
