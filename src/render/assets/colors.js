// Chooses from the palette that palette.c supplies.

import { legendEntry } from "./dom.js";
import { currentTheme } from "./theme.js";

/**
 * @typedef {{label: string, light: string[], dark: string[]}} Shades
 * @typedef {object} Palette
 * @property {Shades[]} running by style
 * @property {Shades[]} waiting by style
 * @property {Shades} change from gone, through unchanged, to new
 */

export class Colors {
    /**
     * @param {import("./tree.js").FlameData} data
     * @param {import("./tree.js").Tree} tree
     */
    constructor(data, tree) {
        this.data = data;
        this.tree = tree;
        this.theme = currentTheme();
    }

    /**
     * @param {number} node
     * @returns {number} how much of its box, from 0 to 1, has the waiting colour
     */
    waitingPart(node) {
        const { waiting, value, base } = this.tree;
        return waiting && !base && node > 0 ? waiting[node] / value[node] : 0;
    }

    /**
     * @param {number} node
     * @param {boolean} waiting
     * @returns {string}
     */
    fill(node, waiting) {
        const { palette, styles, shades } = this.data;
        const { base, value } = this.tree;
        if (base) {
            const ramp = palette.change[this.theme];
            const change = (value[node] - base[node]) / Math.max(value[node], base[node]);
            return ramp[Math.round((change + 1) / 2 * (ramp.length - 1))];
        }
        const name = this.tree.name[node];
        return (waiting ? palette.waiting : palette.running)[styles[name]][this.theme][shades[name]];
    }

    /** @returns {HTMLElement[]} an entry for each colour in use */
    legend() {
        const { palette, styles } = this.data;
        if (this.tree.base) {
            const ramp = palette.change[this.theme];
            return palette.change.label.split(",").map((label, index, labels) =>
                legendEntry(ramp[Math.round(index / (labels.length - 1) * (ramp.length - 1))], label));
        }

        /** @type {Set<Shades>} */
        const used = new Set();
        for (let node = 1; node < this.tree.count; node++) {
            const style = styles[this.tree.name[node]];
            if (this.waitingPart(node) < 1)
                used.add(palette.running[style]);
            if (this.waitingPart(node) > 0)
                used.add(palette.waiting[style]);
        }
        return [...palette.running, ...palette.waiting]
            .filter(shades => used.has(shades) && shades.label)
            .map(shades => legendEntry(shades[this.theme][shades.light.length >> 1], shades.label));
    }
}
