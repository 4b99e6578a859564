// Finds frames by name.

import { shortName } from "./paint.js";

/** @typedef {import("./tree.js").Tree} Tree */

/**
 * @param {string} text
 * @returns {string} a regular expression that matches just that
 */
export function literalPattern(text) {
    return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * Case matters only if the pattern has a capital. What is not a valid regular expression, such as
 * half of one or `operator[`, is looked for as it stands.
 * @param {string} pattern
 * @returns {RegExp}
 */
function compilePattern(pattern) {
    const flags = /[A-Z]/.test(pattern.replace(/\\./g, "")) ? "" : "i";
    try {
        return new RegExp(pattern, flags);
    } catch (invalid) {
        return new RegExp(literalPattern(pattern), flags);
    }
}

export class Search {
    /**
     * @param {Tree} tree
     * @param {string[]} names
     * @param {string} pattern
     */
    constructor(tree, names, pattern) {
        const expression = compilePattern(pattern);
        this.tree = tree;
        // A name is found as it is drawn, and as it is stored.
        this.nameMatches = names.map((name, index) =>
            index > 0 && (expression.test(name) || (name.endsWith("]") && expression.test(shortName(name)))));
        /** For each node, whether it or a descendant matches. */
        this.leadsToMatch = new Uint8Array(tree.count);
        for (let node = tree.count - 1; node > 0; node--)
            if (this.leadsToMatch[node] || this.matches(node))
                this.leadsToMatch[node] = this.leadsToMatch[tree.parent[node]] = 1;
    }

    /**
     * @param {number} node
     * @returns {boolean}
     */
    matches(node) {
        return this.nameMatches[this.tree.name[node]];
    }

    /**
     * The matches among the stacks through `top` that are under no other, so that none counts twice.
     * @param {number} top
     * @returns {number[]}
     */
    outermost(top) {
        for (let caller = this.tree.parent[top]; caller > 0; caller = this.tree.parent[caller])
            if (this.matches(caller))
                return this.outermost(caller);
        const found = [];
        for (let node = top; node < this.tree.end[top];) {
            if (this.matches(node))
                found.push(node);
            node = this.leadsToMatch[node] && !this.matches(node) ? node + 1 : this.tree.end[node];
        }
        return found;
    }

    /**
     * @param {number} top
     * @param {Float64Array} weights
     * @returns {number}
     */
    weightUnder(top, weights) {
        // Of a caller of `top`, only what goes through `top` counts.
        return this.outermost(top).reduce((sum, node) => sum + weights[Math.max(node, top)], 0);
    }
}
