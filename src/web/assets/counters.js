// Sums up the copies of /proc that an incident has from its start and its end.

import { element } from "../../render/assets/dom.js";
import { formatNumber, formatWeight } from "../../render/assets/units.js";

const KIB = 1024;
const SECTOR = 512;
const CPU_COLUMNS = ["user", "nice", "system", "idle", "I/O wait", "interrupts", "soft interrupts", "stolen"];

/** One copy: a time, then files, each under a line such as "==> /proc/stat <==". */
class Counters {
    /** @param {string[]} lines */
    constructor([time, ...lines]) {
        this.time = Date.parse(time);
        /** @type {Map<string, string[][]>} the words of each line, by the path below /proc */
        this.files = new Map();
        let file = [];
        for (const line of lines) {
            const heading = /^==> \/proc\/(.+) <==$/.exec(line);
            if (heading)
                this.files.set(heading[1], file = []);
            else if (line)
                file.push(line.trim().split(/[\s=]+/));
        }
    }

    /**
     * @param {string} path
     * @param {string} word
     * @param {number} [place] of that word in its line
     * @returns {number[]} the words after it; NaN for what is missing
     */
    after(path, word, place = 0) {
        const line = (this.files.get(path) || []).find(words => words[place] === word);
        return line ? line.slice(place + 1).map(Number) : [NaN];
    }

    /** @returns {number} */
    load() {
        const [[first] = []] = this.files.get("loadavg") || [];
        return Number(first);
    }

    /**
     * @param {string} path
     * @param {string} word
     * @param {number} [place]
     * @returns {number} over the target's processes
     */
    sum(path, word, place) {
        const values = [...this.files.keys()].filter(name => new RegExp(`^\\d+/${path}$`).test(name))
            .map(name => this.after(name, word, place)[0]).filter(value => value >= 0);
        return values.length > 0 ? values.reduce((a, b) => a + b) : NaN;
    }
}

/** @typedef {(counters: Counters) => number} Reading */

/**
 * @param {number} value
 * @returns {string}
 */
function formatBytes(value) {
    return formatWeight(value, { name: "bytes", microseconds: 0 });
}

/** @type {[string, Reading, (value: number) => string][]} */
const LEVELS = [
    ["Load over a minute", counters => counters.load(), formatNumber],
    ["Memory available", counters => counters.after("meminfo", "MemAvailable:")[0] * KIB, formatBytes],
    ["Dirty pages", counters => counters.after("meminfo", "Dirty:")[0] * KIB, formatBytes],
    ["Target's resident memory", counters => counters.sum("status", "VmRSS:") * KIB, formatBytes],
    ["Target's threads", counters => counters.sum("status", "Threads:"), formatNumber],
    ["Target's open files", counters => counters.sum("fd", "files:", 1), formatNumber],
];

/** @type {[string, Reading, (value: number) => string][]} */
const TOTALS = [
    ["Context switches", counters => counters.after("stat", "ctxt")[0], formatNumber],
    ["Major page faults", counters => counters.after("vmstat", "pgmajfault")[0], formatNumber],
    ["Pages swapped in", counters => counters.after("vmstat", "pswpin")[0], formatNumber],
    ["Pages swapped out", counters => counters.after("vmstat", "pswpout")[0], formatNumber],
    ["Killed for want of memory", counters => counters.after("vmstat", "oom_kill")[0], formatNumber],
    ["Target's reads from disk", counters => counters.sum("io", "read_bytes:"), formatBytes],
    ["Target's writes to disk", counters => counters.sum("io", "write_bytes:"), formatBytes],
];

/**
 * @param {Counters} start
 * @param {Counters} end
 * @returns {string[][]} rows of a label and what happened in between
 */
function changeRows(start, end) {
    const growth = (/** @type {Reading} */ read) => read(end) - read(start);
    const ticks = CPU_COLUMNS.map((_, column) => growth(counters => counters.after("stat", "cpu")[column]));
    const allTicks = ticks.reduce((a, b) => a + b);
    const shares = CPU_COLUMNS.flatMap((name, column) =>
        ticks[column] > 0 ? `${name} ${formatNumber(100 * ticks[column] / allTicks, 1)}%` : []);
    const stalls = [["cpu", "a CPU"], ["io", "I/O"], ["memory", "memory"]].map(([resource, name]) => {
        const stalled = growth(counters => counters.after(`pressure/${resource}`, "some")[7]);
        const time = stalled >= 0 ? formatWeight(stalled, { name: "microseconds", microseconds: 1 }) : "";
        return [`Some task waited for ${name}`, time];
    });
    const disks = (end.files.get("diskstats") || []).map(([, , disk]) => {
        const [read, written, busy] = [2, 6, 9].map(column =>
            growth(counters => counters.after("diskstats", disk, 2)[column]));
        const traffic = `read ${formatBytes(read * SECTOR)}, wrote ${formatBytes(written * SECTOR)}`;
        return [`Disk ${disk}`, read + written + busy > 0 ? `${traffic}, busy ${formatNumber(busy)} ms` : ""];
    });
    const totals = TOTALS.map(([label, read, format]) => [label, growth(read) >= 0 ? format(growth(read)) : ""]);
    return [["Host's CPU", shares.join(", ")], ...stalls, ...totals, ...disks].filter(([, value]) => value);
}

/**
 * @param {string[]} headings
 * @param {string[][]} rows
 * @returns {HTMLElement}
 */
function counterTable(headings, rows) {
    const table = element("table", {},
        element("tr", {}, ...headings.map(heading => element("th", { scope: "col" }, heading))),
        ...rows.map(([label, ...values]) => element("tr", {},
            element("th", { scope: "row" }, label), ...values.map(value => element("td", {}, value)))));
    table.hidden = rows.length === 0;
    return table;
}

/**
 * @param {import("./api.js").Incident["counters"]} copies
 * @returns {HTMLElement[]}
 */
export function counterView(copies) {
    const [start, end] = [copies.start, copies.end].map(lines => new Counters(lines || []));
    const levels = LEVELS.filter(([, read]) => read(start) >= 0 || read(end) >= 0).map(([label, read, format]) =>
        [label, ...[start, end].map(read).map(value => value >= 0 ? format(value) : "–")]);
    const files = Object.entries(copies).map(([moment, lines]) => element("details", {},
        element("summary", {}, `Every counter at the ${moment}`), element("pre", { tabindex: "0" }, lines.join("\n"))));
    if (files.length === 0)
        return [element("p", {}, "None were saved.")];
    return [
        element("div", { class: "counters" },
            counterTable(["Level", "At the start", "At the end"], levels),
            counterTable(["In between", ""], changeRows(start, end))),
        ...files,
    ];
}
