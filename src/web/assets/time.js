// Times as the reader's own clock shows them.

/** @typedef {import("./api.js").Range} Range */

export const SECOND = 1e3;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const TICK_STEPS = [
    ...[1, 2, 5, 15, 30].map(count => count * SECOND),
    ...[1, 2, 5, 10, 15, 30].map(count => count * MINUTE),
    ...[1, 2, 3, 6, 12].map(count => count * HOUR),
    ...[1, 2, 7, 14, 28, 91, 364].map(count => count * DAY),
];

/**
 * @param {number} time
 * @returns {string}
 */
function formatDay(time) {
    return new Date(time).toLocaleDateString("en-US", { weekday: "short", month: "short", day: "numeric" });
}

/**
 * @param {number} time
 * @param {boolean} seconds
 * @returns {string}
 */
export function formatClock(time, seconds) {
    return new Date(time).toTimeString().slice(0, seconds ? 8 : 5);
}

/**
 * @param {number} time
 * @returns {string}
 */
export function formatTime(time) {
    return `${formatDay(time)}, ${formatClock(time, true)}`;
}

/**
 * @param {Range} range
 * @returns {string}
 */
export function formatRange({ since, until }) {
    const seconds = since % MINUTE >= SECOND || until % MINUTE >= SECOND;
    const lastDay = formatDay(until) === formatDay(since) ? "" : `${formatDay(until)}, `;
    return `${formatDay(since)}, ${formatClock(since, seconds)} – ${lastDay}${formatClock(until, seconds)}`;
}

/**
 * @param {Range} range
 * @param {number} most
 * @returns {{time: number, label: string}[]} round local times
 */
export function ticks({ since, until }, most) {
    const step = TICK_STEPS.find(length => (until - since) / length <= most) || (until - since) / most;
    const offset = (/** @type {number} */ time) => new Date(time).getTimezoneOffset() * MINUTE;
    const found = [];
    for (let local = Math.ceil((since - offset(since)) / step) * step; ; local += step) {
        const time = local + offset(local + offset(local));
        if (!(time <= until))
            return found;
        found.push({ time, label: local % DAY === 0 ? formatDay(time) : formatClock(time, step < MINUTE) });
    }
}

/**
 * @param {string} text two RFC 3339 times with a slash between, or nothing
 * @returns {Range | null}
 */
export function parseRange(text) {
    const [since, until] = text.split("/").map(Date.parse);
    return since < until ? { since, until } : null;
}

/**
 * @param {Range | null} range
 * @returns {string[]} its two ends in RFC 3339, or two empty strings
 */
export function rangeEnds(range) {
    return range ? [range.since, range.until].map(time => new Date(time).toISOString()) : ["", ""];
}

/**
 * @param {Range | null} range
 * @returns {string} as parseRange takes it
 */
export function rangeText(range) {
    return range ? rangeEnds(range).join("/") : "";
}

/**
 * @param {Range} a
 * @param {Range} b
 * @returns {boolean}
 */
export function overlaps(a, b) {
    return a.since < b.until && b.since < a.until;
}

/**
 * @param {Range} a
 * @param {Range} b
 * @returns {Range} from the start of the first to the end of the last
 */
export function joinRanges(a, b) {
    return { since: Math.min(a.since, b.since), until: Math.max(a.until, b.until) };
}

/**
 * @param {Range} range
 * @param {number} length
 * @param {Range} bounds which it keeps inside, as far as the range does
 * @returns {Range} of that length, with the range in its middle
 */
export function rangeAround(range, length, bounds) {
    const { since: first, until: last } = joinRanges(range, bounds);
    const centred = Math.round(((range.since + range.until - length) / 2) / SECOND) * SECOND;
    const since = Math.max(first, Math.min(centred, last - length));
    return { since, until: Math.min(last, since + length) };
}
