// What every thread is doing now. Threads with the same stack are listed together.

import { button, element } from "../../render/assets/dom.js";
import { formatWeight } from "../../render/assets/units.js";
import { formatTime } from "./time.js";

/**
 * @typedef {object} Thread
 * @property {string} name
 * @property {number} tid
 * @property {string} state
 * @property {number} stack
 * @property {number} [waited_us]
 * @property {number} [waited_at_least_us]
 */

/**
 * @typedef {object} Snapshot
 * @property {string} time
 * @property {Thread[]} threads
 * @property {{name: string, line?: string}[][]} stacks each with its outermost frame first
 */

/**
 * @param {Thread[]} threads
 * @returns {string}
 */
function countThreads({ length }) {
    return `${length} thread${length === 1 ? "" : "s"}`;
}

/**
 * @param {Thread} thread
 * @returns {string}
 */
function describeThread({ name, tid, waited_us, waited_at_least_us }) {
    const waited = waited_us || waited_at_least_us;
    const length = waited && formatWeight(waited, { name: "microseconds", microseconds: 1 });
    return `${name}/${tid}${length ? ` (${waited_us ? "" : "over "}${length})` : ""}`;
}

/**
 * @param {Snapshot} snapshot
 * @param {Thread[]} group
 * @returns {HTMLElement}
 */
function stackCard({ stacks }, group) {
    const frames = stacks[group[0].stack].map(({ name, line = "" }) =>
        element("li", { class: name.endsWith("_[k]") ? "kernel" : "" },
            name, " ", element("small", { title: line }, line.replace(/.*\//, ""))));
    return element("section", { class: "stack" },
        element("h2", {}, countThreads(group), " ", element("span", { class: "tag" }, group[0].state)),
        element("p", {}, group.map(describeThread).join(", ")),
        element("ol", {}, ...frames.reverse()));
}

/**
 * @param {string} name
 * @param {string} text
 */
function saveText(name, text) {
    const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
    element("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
}

/**
 * @param {import("./app.js").App} app
 * @param {Snapshot} snapshot
 * @returns {HTMLElement[]}
 */
export function snapshotList(app, snapshot) {
    /** @type {Map<string, Thread[]>} */
    const groups = new Map();
    for (const thread of snapshot.threads) {
        const key = `${thread.state} ${thread.stack}`;
        const group = groups.get(key) || [];
        group.push(thread);
        groups.set(key, group);
    }

    const cards = element("div", { class: "stacks" },
        ...[...groups.values()].sort((a, b) => b.length - a.length).map(group => stackCard(snapshot, group)));
    const fileName = `${app.state.target}-${snapshot.time.replace(/[-:]|\.\d+/g, "")}.threads.txt`;
    const heading = element("div", { class: "row" },
        element("strong", {}, `${countThreads(snapshot.threads)} on ${formatTime(Date.parse(snapshot.time))}`),
        button("Take another", "The process is not stopped", () => app.takeSnapshot()),
        button("Download", "As text", () => saveText(fileName, `${cards.innerText}\n`)));
    return [heading, cards];
}
