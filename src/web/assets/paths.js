// The requests that follow from a state.

import { targetPath } from "./api.js";
import { SPANS } from "./state.js";
import { parseRange, rangeEnds } from "./time.js";

/** @typedef {import("./state.js").State} State */

/** What frames of the kernel and of runtimes end in. They are drawn without it. */
export const ANY_SUFFIX = "(_\\[[kji]])?";

/**
 * @param {string} pattern
 * @returns {string} one that finds a frame by the name that is drawn, as the search does
 */
function allowSuffix(pattern) {
    return pattern.replace(/\\.|\[\^?\]?[^\]]*\]|\$/g, token => token === "$" ? `${ANY_SUFFIX}$` : token);
}

/**
 * @param {State} state
 * @returns {string}
 */
export function timelinePath({ target, span }) {
    const [since, until] = rangeEnds(parseRange(span));
    return targetPath(target, "timeline", { since, until, last: Number.isFinite(SPANS.get(span)) && span });
}

/**
 * @param {State} state
 * @returns {Record<string, string | boolean>}
 */
function stackParameters({ type, range, baseline, exact, incident, pool, thread, focus, ignore }) {
    const [since, until] = rangeEnds(incident ? null : parseRange(range));
    const [base_since, base_until] = rangeEnds(parseRange(baseline));
    return {
        type, since, until, base_since, base_until, exact, incident, pool, thread,
        focus: allowSuffix(focus), ignore: allowSuffix(ignore),
    };
}

/**
 * @param {State} state
 * @returns {string}
 */
export function profilePath(state) {
    const by = state.tab === "top" && state.by;
    return targetPath(state.target, "profile", { ...stackParameters(state), by, utc: true });
}

/**
 * @param {State} state
 * @param {string} format
 * @returns {string}
 */
export function downloadPath(state, format) {
    const { zoom, search, reversed: reverse, icicle, side } = state;
    const view = { zoom, search, reverse, icicle, side: state.baseline && side };
    return targetPath(state.target, "download", { format, ...stackParameters(state), ...view, utc: true });
}
