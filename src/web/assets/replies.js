// What the server has said on each subject. A newer request cancels the one before, on the server too.

import { ask } from "./api.js";

/**
 * @typedef {"targets" | "health" | "timeline" | "seconds" | "findings" | "profile" | "incident" | "snapshot"} Subject
 */

/** These cost the server next to nothing, so one that takes this long will not come. */
const PATIENCE = new Map([["targets", 20e3], ["health", 20e3]]);

class Slot {
    /**
     * @param {Subject} subject
     * @param {string} scope
     */
    constructor(subject, scope) {
        this.subject = subject;
        this.scope = scope;
        this.path = "";
        /** @type {AbortController | null} */
        this.pending = null;
        /** Whether the reader is waiting for it. */
        this.busy = false;
        this.text = "";
        /** @type {any} the last good one, even after a failure */
        this.reply = null;
        /** @type {import("./api.js").Failure | null} */
        this.failure = null;
    }

    cancel() {
        if (this.pending)
            this.pending.abort();
        this.pending = null;
    }

    /** @returns {Promise<boolean>} whether there is anything new to show */
    async load() {
        this.cancel();
        const request = this.pending = new AbortController();
        const patience = PATIENCE.get(this.subject);
        const timer = patience && setTimeout(() => request.abort(), patience);
        const method = this.subject === "snapshot" ? "POST" : "GET";
        const answer = await ask(this.path, { signal: request.signal, method });
        const text = "body" in answer ? await answer.body.text() : this.text;
        clearTimeout(timer);
        if (this.pending !== request)
            return false;

        const before = { busy: this.busy, text: this.text, failure: this.failure };
        this.pending = null;
        this.busy = false;
        this.failure = "body" in answer ? this.take(text) : answer;
        return before.busy || before.text !== this.text || before.failure !== this.failure;
    }

    /**
     * @param {string} text
     * @returns {import("./api.js").Failure | null}
     */
    take(text) {
        try {
            this.reply = text === this.text ? this.reply : JSON.parse(text);
            this.text = text;
            return null;
        } catch (invalid) {
            const message = "Something else answers in the server's place, such as a proxy's login page.";
            return { message, status: 0, passing: true };
        }
    }
}

export class Replies {
    /** @param {() => void} onChange */
    constructor(onChange) {
        this.onChange = onChange;
        /** @type {Map<Subject, Slot>} */
        this.slots = new Map();
    }

    /**
     * Asks, unless that path was the last one asked for.
     * @param {Subject} subject
     * @param {string} path empty if nothing is needed
     * @param {string} scope while this stays the same, the old reply stands in until the new one comes
     */
    need(subject, path, scope) {
        let slot = this.slots.get(subject);
        if (slot && (!path || slot.scope !== scope)) {
            slot.cancel();
            this.slots.delete(subject);
            slot = undefined;
        }
        if (!path || (slot && slot.path === path))
            return;
        this.slots.set(subject, Object.assign(slot || new Slot(subject, scope), { path }));
        this.renew(subject);
    }

    /**
     * Asks again, while the reader waits.
     * @param {Subject} subject
     */
    async renew(subject) {
        const slot = this.slots.get(subject);
        if (!slot)
            return;
        slot.busy = true;
        slot.failure = null;
        if (await slot.load())
            this.onChange();
    }

    /**
     * Asks again, unnoticed unless the answer differs.
     * @param {Subject} subject
     */
    async refresh(subject) {
        const slot = this.slots.get(subject);
        if (slot && !slot.pending && await slot.load())
            this.onChange();
    }

    /**
     * @param {Subject} subject
     * @returns {any} the last good reply, or null
     */
    last(subject) {
        const slot = this.slots.get(subject);
        return slot ? slot.reply : null;
    }

    /**
     * @param {Subject} subject
     * @returns {any} the same, but null after a failure
     */
    good(subject) {
        return this.failure(subject) ? null : this.last(subject);
    }

    /**
     * @param {Subject} subject
     * @returns {import("./api.js").Failure | null}
     */
    failure(subject) {
        const slot = this.slots.get(subject);
        return slot ? slot.failure : null;
    }

    /**
     * @param {...Subject} subjects
     * @returns {boolean} whether the reader is waiting for any
     */
    busy(...subjects) {
        return [...this.slots.values()].some(slot => slot.busy && subjects.includes(slot.subject));
    }
}
