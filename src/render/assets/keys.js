// The keyboard: one table drives both the keys and their help.

import { element } from "./dom.js";
import { toggleTheme } from "./theme.js";
import { NO_NODE } from "./tree.js";

/** @typedef {import("./viewer.js").FlameViewer} FlameViewer */
/** @typedef {import("./paint.js").Scene} Scene */

/**
 * @param {Scene} scene
 * @param {number} node
 * @returns {boolean}
 */
function isInView({ tree, zoom }, node) {
    return tree.width[node] > 0 && (tree.contains(zoom, node) || tree.contains(node, zoom));
}

/**
 * @param {Scene} scene
 * @param {number} node
 * @param {string} key an arrow
 * @returns {number} the next node in that direction, or `node` at an edge
 */
function neighbour(scene, node, key) {
    const { tree } = scene;
    if (key === "ArrowLeft" || key === "ArrowRight") {
        const step = key === "ArrowLeft" ? -1 : 1;
        for (let other = node + step; other > 0 && other < tree.count; other += step)
            if (tree.depth[other] === tree.depth[node] && isInView(scene, other))
                return other;
        return node;
    }
    if ((key === "ArrowUp") === scene.icicle)
        return Math.max(tree.parent[node], 0);
    const children = tree.children(node).filter(child => isInView(scene, child));
    return children.length ? children.reduce((a, b) => tree.width[b] > tree.width[a] ? b : a) : node;
}

/**
 * Goes through the matches in view, widest first.
 * @param {Scene} scene
 * @param {number} node
 * @param {number} step 1 or -1
 * @returns {number}
 */
export function nextMatch({ tree, search, zoom }, node, step) {
    const matches = search ? search.outermost(zoom).filter(match => tree.width[match] > 0) : [];
    if (matches.length === 0)
        return NO_NODE;
    matches.sort((a, b) => tree.width[b] - tree.width[a]);
    const at = matches.indexOf(node);
    return matches[at < 0 ? 0 : (at + step + matches.length) % matches.length];
}

/**
 * @type {{keys: string[], shown?: string, help: string, needsFocus?: boolean,
 *     action: (viewer: FlameViewer, scene: Scene, key: string) => void}[]}
 */
const KEYS = [
    {
        keys: ["ArrowLeft", "ArrowUp", "ArrowDown", "ArrowRight"],
        shown: "← ↑ ↓ →",
        help: "Move between frames",
        action: (viewer, scene, key) =>
            viewer.select(neighbour(scene, viewer.cursor === NO_NODE ? scene.zoom : viewer.cursor, key)),
    },
    {
        keys: ["Enter"],
        help: "Zoom to the frame, as a click does",
        needsFocus: true,
        action: viewer => viewer.zoomTo(viewer.cursor),
    },
    {
        keys: ["Backspace"],
        help: "Zoom out by one frame",
        action: (viewer, { tree, zoom }) => viewer.zoomTo(tree.parent[zoom]),
    },
    { keys: ["Escape"], help: "Reset the zoom and the search", action: viewer => viewer.reset() },
    { keys: ["/"], help: "Search by regular expression", action: viewer => viewer.toolbar.search.select() },
    {
        keys: ["n", "N"],
        help: "Next or previous match, widest first",
        action: (viewer, scene, key) => viewer.selectMatch(viewer.cursor, key === "n" ? 1 : -1),
    },
    { keys: ["r"], help: "Reverse: each function, then its callers", action: viewer => viewer.toggle("reversed") },
    { keys: ["i"], help: "Icicle: the root at the top", action: viewer => viewer.toggle("icicle") },
    { keys: ["t"], help: "Light or dark", action: toggleTheme },
    { keys: ["?"], help: "This help", action: viewer => viewer.toggleHelp() },
];

/** @returns {HTMLElement} */
export function keyHelp() {
    return element("table", {}, ...KEYS.map(({ keys, shown, help }) => element("tr", {},
        element("th", {}, ...(shown ? shown.split(" ") : keys).map(key => element("kbd", {}, key))),
        element("td", {}, help))));
}

/**
 * @param {FlameViewer} viewer
 * @param {KeyboardEvent} event
 */
export function handleKey(viewer, event) {
    const { target } = event;
    const typing = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
    const binding = KEYS.find(({ keys }) => keys.includes(event.key));
    if (!binding || !viewer.plot.scene || typing || event.defaultPrevented)
        return;
    if (event.ctrlKey || event.altKey || event.metaKey || (binding.needsFocus && target !== viewer.plot.root))
        return;
    event.preventDefault();
    binding.action(viewer, viewer.plot.scene, event.key);
}
