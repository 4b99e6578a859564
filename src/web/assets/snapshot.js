// What every thread is doing now. Threads with the same stack are listed together.

import { button, element } from "../../render/assets/dom.js";
import { formatTime } from "./time.js";

/**
 * @typedef {object} Snapshot
 * @property {number} time
 * @property {{name: string, tid: number, state: string, frames: string[]}[]} threads innermost frame first
 */

/**
 * @param {import("./app.js").App} app
 * @param {Snapshot} snapshot
 * @returns {HTMLElement[]}
 */
export function snapshotList(app, { time, threads }) {
    /** @type {Map<string, Snapshot["threads"]>} */
    const byStack = new Map();
    for (const thread of threads) {
        const key = [thread.state, ...thread.frames].join(";");
        const group = byStack.get(key) || [];
        group.push(thread);
        byStack.set(key, group);
    }

    const count = (/** @type {unknown[]} */ list) => `${list.length} thread${list.length === 1 ? "" : "s"}`;
    const groups = [...byStack.values()].sort((a, b) => b.length - a.length).map(group =>
        element("section", { class: "stack" },
            element("h2", {}, count(group), " ", element("span", { class: "tag" }, group[0].state)),
            element("p", {}, group.map(({ name, tid }) => `${name}/${tid}`).join(", ")),
            element("ol", {}, ...group[0].frames.map(frame =>
                element("li", { class: frame.endsWith("_[k]") ? "kernel" : "" }, frame)))));
    const heading = element("div", { class: "row" },
        element("strong", {}, `${count(threads)} on ${formatTime(time)}`),
        button("Take another", "The process is not stopped", () => app.takeSnapshot()));
    return [heading, element("div", { class: "stacks" }, ...groups)];
}
