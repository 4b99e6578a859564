// Finds frames by name.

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
        this.nameMatches = names.map((name, index) => index > 0 && expression.test(name));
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
     * The matches under `top` that are under no other match, so that no stack counts twice.
     * @param {number} top
     * @returns {number[]}
     */
    outermost(top) {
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
        return this.outermost(top).reduce((sum, node) => sum + weights[node], 0);
    }
}
