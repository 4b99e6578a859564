// The server's replies, and how to ask for them. Times are milliseconds since 1970.

/** @typedef {{since: number, until: number}} Range */

/**
 * @typedef {object} Timeline
 * @property {Range | null} extent of all the target's windows
 * @property {{name: string, title: string}[]} types that those windows hold
 * @property {Record<string, number[]>} points as columns: since, until, and each lane's series
 * @property {{name: string, trigger: string, time: number}[]} incidents
 */

/**
 * @typedef {object} TopRow
 * @property {string} name
 * @property {string} [function] of a site, without its state
 * @property {string} [caller] of a function that has no name
 * @property {number} flat
 * @property {number} cum
 * @property {number} [base_flat]
 * @property {number} [base_cum]
 */

/**
 * @typedef {object} Top
 * @property {number} total
 * @property {number} windows
 * @property {string} [base_description]
 * @property {number} function_count
 * @property {TopRow[]} functions
 */

/**
 * @typedef {object} Profile
 * @property {Range} found
 * @property {string[]} warnings
 * @property {{name: string, weight: number}[]} threads or pools, heaviest first
 * @property {Top} top as `stackctl top --json` gives it
 * @property {Top} top_cum
 * @property {Top} [top_sites] for off-CPU time
 * @property {import("../../render/assets/tree.js").FlameData} flame
 */

/**
 * @param {string} target
 * @param {string} leaf
 * @param {Record<string, string>} [parameters] those that are empty are left out
 * @returns {string}
 */
export function targetPath(target, leaf, parameters = {}) {
    const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
    return `api/targets/${encodeURIComponent(target)}/${leaf}?${query}`;
}

/** Asks for one kind of thing. A newer request cancels the one before, on the server too. */
export class Channel {
    constructor() {
        this.pending = new AbortController();
    }

    cancel() {
        this.pending.abort();
    }

    /**
     * @param {string} path
     * @param {(reply: any) => void} done
     * @param {(message: string, status: number) => void} failed
     * @param {string} [method]
     */
    async ask(path, done, failed, method = "GET") {
        this.cancel();
        const { signal } = this.pending = new AbortController();
        let status = 0;
        let reply = "The server does not answer. Check that stackctl serve is running.";
        try {
            // Resolved by hand, since fetch refuses an address that holds the token as a password.
            const response = await fetch(new URL(path, location.origin + location.pathname).href, { signal, method });
            reply = await (response.ok ? response.json() : response.text());
            status = response.status;
        } catch (unreachable) {
            // The reply already says so.
        }
        if (signal.aborted)
            return;
        if (status === 200)
            done(reply);
        else
            failed(reply, status);
    }
}
