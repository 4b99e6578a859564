// Who waits for whom in a snapshot. formats/snapshot_json.h describes the data.

import { element } from "../../render/assets/dom.js";
import { countOf } from "./wording.js";

/**
 * @typedef {object} Owner
 * @property {number | null} owner
 * @property {boolean} [owner_exited]
 * @property {boolean} [owner_is_process]
 */

/** @typedef {Owner & {kind: string, address?: string, path?: string | null, timed?: boolean}} Lock */

/**
 * @typedef {object} Thread
 * @property {string} name
 * @property {string} process
 * @property {number} tid
 * @property {string} state
 * @property {number} stack
 * @property {number} [waited_us]
 * @property {number} [waited_at_least_us]
 * @property {Lock} [lock]
 */

/**
 * Those that older versions saved say nothing of locks.
 * @typedef {object} Snapshot
 * @property {string} time
 * @property {Thread[]} threads
 * @property {{name: string, line?: string}[][]} stacks each with its outermost frame first
 * @property {Thread[]} [outsiders] of other processes; they have no stacks
 * @property {number[][]} [deadlocks]
 * @property {(Owner & {waiters: number}) | null} [bottleneck]
 * @property {boolean} [locks_incomplete]
 */

export class Locks {
    /** @param {Snapshot} snapshot */
    constructor({ threads, outsiders = [], deadlocks = [], bottleneck = null, locks_incomplete = false }) {
        this.threads = new Map([...outsiders, ...threads].map(thread => [thread.tid, thread]));
        this.outsiders = new Set(outsiders.map(({ tid }) => tid));
        this.deadlocks = deadlocks.map(cycle => cycle.flatMap(tid => this.threads.get(tid) || []));
        this.deadlocked = new Set(deadlocks.flat());
        this.bottleneck = bottleneck;
        this.isIncomplete = locks_incomplete;
        /** @type {Map<number | null, number>} by the thread that they wait for */
        this.waiters = new Map();
        for (const { lock } of threads)
            if (lock && !lock.owner_is_process && !lock.owner_exited)
                this.waiters.set(lock.owner, (this.waiters.get(lock.owner) || 0) + 1);
    }

    /**
     * @param {Owner} owner
     * @returns {string}
     */
    ownerName({ owner, owner_exited, owner_is_process }) {
        const thread = owner ? this.threads.get(owner) : undefined;
        if (owner_exited)
            return `${owner ? `thread ${owner}, which` : "a thread that"} has exited`;
        if (!owner)
            return "an unknown owner";
        if (owner_is_process)
            return thread ? `the process ${thread.process}/${owner}` : `process ${owner}`;
        if (!thread)
            return `thread ${owner}`;
        return `${thread.name}/${owner}${this.outsiders.has(owner) ? ` of the process ${thread.process}` : ""}`;
    }

    /**
     * @param {Lock} lock
     * @returns {string}
     */
    describe(lock) {
        const name = [lock.kind, lock.address || (lock.path && `on ${lock.path}`)].filter(part => part).join(" ");
        return `${name}${lock.timed ? " (with a timeout)" : ""}, held by ${this.ownerName(lock)}`;
    }

    /**
     * @param {Thread} thread
     * @returns {number} the lower, the more it explains: deadlocks come first, then owners
     */
    rank({ tid, lock }) {
        const isBottleneck = this.bottleneck !== null && this.bottleneck.owner === tid;
        return [this.deadlocked.has(tid), isBottleneck, this.waiters.has(tid), !!lock, true].indexOf(true);
    }

    /** @returns {HTMLElement[]} */
    summary() {
        const shown = this.deadlocks.map(cycle => element("section", { class: "banner deadlock" },
            element("strong", {}, `Deadlock of ${countOf(cycle.length, "thread")}`),
            element("ol", {}, ...cycle.map(({ name, tid, lock }) =>
                element("li", {}, `${name}/${tid} waits${lock ? ` for ${this.describe(lock)}` : ""}`)))));
        if (this.bottleneck) {
            const { waiters } = this.bottleneck;
            shown.push(element("section", { class: "banner bottleneck" },
                `${countOf(waiters, "thread")} ${waiters === 1 ? "waits" : "wait"} behind `,
                element("strong", {}, this.ownerName(this.bottleneck))));
        }
        if (this.isIncomplete)
            shown.push(element("p", { class: "banner incomplete" },
                "The search for locks was incomplete, so an owner or a deadlock may be missing."));
        return shown;
    }
}
