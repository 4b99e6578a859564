// What is said about a node, and about a search.

import { element } from "./dom.js";
import { shortName } from "./paint.js";
import { formatChange, formatNumber, formatShare, formatWeight } from "./units.js";

/** @typedef {import("./tree.js").FlameData} FlameData */
/** @typedef {import("./paint.js").Scene} Scene */

/**
 * @param {FlameData} data
 * @param {Scene} scene
 * @param {number} node
 * @returns {string[][]} rows of a label, an amount and a share
 */
function nodeFigures({ unit }, { tree, zoom, reversed }, node) {
    const { value, base, waiting } = tree;
    /** @type {(label: string, part: number, whole: number) => string[]} */
    const row = (label, part, whole) => [label, formatWeight(part, unit), formatShare(part, whole)];
    if (base) {
        return [
            row("Now", value[node], value[0]),
            row("Baseline", base[node], base[0]),
            ["Change", formatChange(base[node], value[node], unit), ""],
        ];
    }

    const rows = [row("Total", value[node], value[0])];
    if (waiting && waiting[0] < value[0]) {
        rows.push(row("Running", value[node] - waiting[node], value[0]));
        rows.push(row("Waiting", waiting[node], value[0]));
    }
    if (!reversed)
        rows.push(row("Self", tree.own.value[node], value[0]));
    if (unit.microseconds && unit.name === "samples")
        rows.push(["Samples", formatNumber(value[node], 0), ""]);
    if (zoom > 0 && tree.contains(zoom, node))
        rows.push(["Of the zoom", "", formatShare(value[node], value[zoom])]);
    return rows;
}

/**
 * @param {FlameData} data
 * @param {Scene} scene
 * @param {number} node
 * @returns {(HTMLElement | string)[]}
 */
export function describeNode(data, scene, node) {
    const name = scene.tree.name[node];
    const style = data.palette.running[data.styles[name]].label;
    const rows = nodeFigures(data, scene, node).map(([label, ...figures]) =>
        element("tr", {}, element("th", {}, label), ...figures.map(text => element("td", {}, text))));
    return [
        element("strong", {}, shortName(data.names[name])),
        ...style ? [" ", element("span", { class: "tag" }, style)] : [],
        element("table", {}, ...rows),
    ];
}

/**
 * @param {FlameData} data
 * @param {Scene} scene
 * @returns {string}
 */
export function describeZoom({ names, unit }, { tree, zoom }) {
    const amount = formatWeight(tree.value[zoom], unit);
    const share = zoom > 0 ? ` (${formatShare(tree.value[zoom], tree.value[0])})` : "";
    const change = tree.base ? `, change ${formatChange(tree.base[zoom], tree.value[zoom], unit)}` : "";
    return `${shortName(names[tree.name[zoom]])}: ${amount}${share}${change}`;
}

/**
 * @param {FlameData} data
 * @param {Scene} scene
 * @returns {string}
 */
export function describeSearch({ unit }, { tree, search, zoom }) {
    if (!search)
        return "";
    if (!search.leadsToMatch[0])
        return "No match";
    const matched = search.weightUnder(0, tree.value);
    const text = `Matched ${formatShare(matched, tree.value[0])}`;
    if (tree.base)
        return `${text}, was ${formatShare(search.weightUnder(0, tree.base), tree.base[0])}`;
    if (zoom > 0)
        return `${text}, ${formatShare(search.weightUnder(zoom, tree.value), tree.value[zoom])} of the zoom`;
    return `${text}, ${formatWeight(matched, unit)}`;
}
