// What every thread was doing at one moment. Threads with the same stack are listed together.

import { button, element } from "../../render/assets/dom.js";
import { formatWeight } from "../../render/assets/units.js";
import { saveFile } from "./download.js";
import { Locks } from "./locks.js";
import { formatTime } from "./time.js";
import { countOf } from "./wording.js";

/** @typedef {import("./locks.js").Thread} Thread */
/** @typedef {import("./locks.js").Snapshot} Snapshot */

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
 * @param {{name: string, line?: string}[]} stack outermost first
 * @param {string[]} [notable] names to set off
 * @returns {HTMLElement} innermost first, as debuggers have it
 */
export function frameList(stack, notable = []) {
    const frames = stack.map(({ name, line = "" }) => element("li", { class: name.endsWith("_[k]") ? "kernel" : "" },
        notable.includes(name) ? element("mark", {}, name) : name, " ",
        element("small", { title: line }, line.replace(/.*\//, ""))));
    return element("ol", {}, ...frames.reverse());
}

/**
 * @param {Snapshot} snapshot
 * @param {Locks} locks
 * @param {Thread[]} group
 * @returns {HTMLElement}
 */
function stackCard({ stacks }, locks, group) {
    const [{ tid, state, stack, lock }] = group;
    const waiters = locks.waiters.get(tid);
    const role = locks.deadlocked.has(tid) ? "deadlocked" : waiters && `holds up ${countOf(waiters, "thread")}`;
    return element("section", { class: role ? "stack culprit" : "stack" },
        element("h2", {}, countOf(group.length, "thread"), " ", element("span", { class: "tag" }, state),
            ...role ? [" ", element("span", { class: "tag role" }, role)] : []),
        element("p", {}, group.map(describeThread).join(", ")),
        ...lock ? [element("p", { class: "lock" }, `Waiting for ${locks.describe(lock)}`)] : [],
        frameList(stacks[stack]));
}

/**
 * @param {Snapshot} snapshot
 * @param {Locks} locks
 * @returns {Thread[][]} an owner is in a group of its own
 */
function groupThreads({ threads }, locks) {
    /** @type {Map<string, Thread[]>} */
    const groups = new Map();
    for (const thread of threads) {
        const { state, stack, lock, tid } = thread;
        const key = JSON.stringify([state, stack, lock, locks.waiters.has(tid) && tid]);
        const group = groups.get(key) || [];
        group.push(thread);
        groups.set(key, group);
    }
    return [...groups.values()].sort((a, b) => locks.rank(a[0]) - locks.rank(b[0]) || b.length - a.length);
}

/**
 * @param {string} target
 * @param {Snapshot} snapshot
 * @param {HTMLElement} control that leads to another snapshot
 * @returns {HTMLElement}
 */
export function snapshotView(target, snapshot, control) {
    const locks = new Locks(snapshot);
    const cards = groupThreads(snapshot, locks).map(group => stackCard(snapshot, locks, group));
    const body = element("div", {}, ...locks.summary(), element("div", { class: "stacks" }, ...cards));
    const fileName = `${target}-${snapshot.time.replace(/[-:]|\.\d+/g, "")}.threads.txt`;
    const title = `${countOf(snapshot.threads.length, "thread")} on ${formatTime(Date.parse(snapshot.time))}`;
    const save = () => saveFile(fileName, new Blob([body.innerText, "\n"], { type: "text/plain" }));
    return element("div", { class: "snapshot" },
        element("div", { class: "row" }, element("strong", {}, title), control, button("Download", "As text", save)),
        body);
}
