// Weights as people read them.

/**
 * @typedef {object} Unit
 * @property {string} name what a weight counts: "samples", "bytes"...
 * @property {number} microseconds how long one of those is, or 0
 */

/** @type {[number, string][]} */
const TIMES = [[3600e6, "h"], [60e6, "min"], [1e6, "s"], [1e3, "ms"], [1, "µs"]];
/** @type {[number, string][]} */
const SIZES = [[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]];

/**
 * @param {number} value
 * @param {number} [decimals] at most
 * @returns {string}
 */
export function formatNumber(value, decimals = 2) {
    return value.toLocaleString("en-US", { maximumFractionDigits: decimals });
}

/**
 * @param {number} value
 * @param {Unit} unit
 * @returns {string}
 */
export function formatWeight(value, unit) {
    if (!unit.microseconds && unit.name !== "bytes")
        return `${formatNumber(value)} ${unit.name}`;
    const amount = value * (unit.microseconds || 1);
    const multiples = unit.microseconds ? TIMES : SIZES;
    const [size, suffix] = multiples.find(([from]) => amount >= from) || multiples[multiples.length - 1];
    return amount === 0 ? "0" : `${formatNumber(amount / size)} ${suffix}`;
}

/**
 * @param {number} part
 * @param {number} whole
 * @returns {string}
 */
export function formatShare(part, whole) {
    const percent = whole > 0 ? 100 * part / whole : 0;
    return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

/**
 * @param {number} before
 * @param {number} after
 * @param {Unit} unit
 * @returns {string}
 */
export function formatChange(before, after, unit) {
    const difference = Math.abs(after - before);
    if (difference <= before * 1e-9)
        return "none";
    const sign = after > before ? "+" : "−";
    const relative = before === 0 ? "new" : after === 0 ? "gone" : sign + formatShare(difference, before);
    return `${sign}${formatWeight(difference, unit)} (${relative})`;
}
