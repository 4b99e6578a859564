// The call tree, as columns of numbers in depth-first order. Node 0 is the root.

/**
 * What figure_json.c writes.
 * @typedef {object} FlameData
 * @property {string} title
 * @property {string} subtitle
 * @property {import("./units.js").Unit} unit
 * @property {boolean} reversed whether `nodes` start at the innermost frames
 * @property {Partial<import("./viewer.js").View>} view what a downloaded file opens on
 * @property {string[]} names sorted; name 0 is the root's
 * @property {number} small the name that stands for frames too narrow to keep
 * @property {number[]} styles for each name, its place in the palette
 * @property {number[]} shades for each name
 * @property {import("./colors.js").Palette} palette
 * @property {Nodes} nodes
 */

/**
 * Weights are each node's own, without those of its descendants.
 * @typedef {object} Nodes
 * @property {number[]} depth
 * @property {number[]} name
 * @property {number[]} value
 * @property {number[]} [base] the baseline's weight, in a differential
 * @property {number[]} [waiting] the part of `value` spent off the CPU
 */

export const NO_NODE = -1;

export class Tree {
    /** @param {Nodes} nodes */
    constructor(nodes) {
        this.own = nodes;
        this.count = nodes.depth.length;
        this.depth = nodes.depth;
        this.name = nodes.name;
        this.levels = nodes.depth.reduce((a, b) => Math.max(a, b), 0) + 1;
        this.parent = new Int32Array(this.count);
        /** The first node after each node's descendants. */
        this.end = new Int32Array(this.count).fill(this.count);
        this.link();

        this.value = this.totals(nodes.value);
        this.base = nodes.base && this.totals(nodes.base);
        this.waiting = nodes.waiting && this.totals(nodes.waiting);
        this.width = this.value;
        this.left = new Float64Array(this.count);
    }

    link() {
        let open = NO_NODE;
        for (let node = 0; node < this.count; node++) {
            for (; open !== NO_NODE && this.depth[open] >= this.depth[node]; open = this.parent[open])
                this.end[open] = node;
            this.parent[node] = open;
            open = node;
        }
    }

    /**
     * @param {number[]} own
     * @returns {Float64Array}
     */
    totals(own) {
        const sums = Float64Array.from(own);
        for (let node = this.count - 1; node > 0; node--)
            sums[this.parent[node]] += sums[node];
        return sums;
    }

    /**
     * Places the nodes. In a differential, the widths of both sides together leave room for code
     * that is gone as well as for code that is new.
     * @param {string} side "now", "baseline" or "both"
     */
    layOut(side) {
        const base = this.base;
        if (!base || base[0] === 0 || side === "now")
            this.width = this.value;
        else
            this.width = side === "baseline" ? base : this.value.map((now, node) => now + base[node]);

        const nextLeft = new Float64Array(this.levels + 1);
        for (let node = 1; node < this.count; node++) {
            const depth = this.depth[node];
            this.left[node] = nextLeft[depth + 1] = nextLeft[depth];
            nextLeft[depth] += this.width[node];
        }
    }

    /**
     * @param {number} node
     * @returns {number[]}
     */
    children(node) {
        const found = [];
        for (let child = node + 1; child < this.end[node]; child = this.end[child])
            found.push(child);
        return found;
    }

    /**
     * @param {number} ancestor
     * @param {number} node
     * @returns {boolean} true for the ancestor itself too
     */
    contains(ancestor, node) {
        return node >= ancestor && node < this.end[ancestor];
    }

    /**
     * @param {number} depth
     * @param {number} offset from the left edge of the root, in weight
     * @returns {number} the node there, or NO_NODE
     */
    nodeAt(depth, offset) {
        let node = 0;
        while (node < this.count && this.left[node] <= offset) {
            if (offset >= this.left[node] + this.width[node])
                node = this.end[node];
            else if (this.depth[node] === depth)
                return node;
            else
                node++;
        }
        return NO_NODE;
    }

    /**
     * @param {number} node
     * @param {string[]} names
     * @returns {string[]} the names from the root to `node`
     */
    pathTo(node, names) {
        const path = [];
        for (let at = node; at > 0; at = this.parent[at])
            path.push(names[this.name[at]]);
        return path.reverse();
    }

    /**
     * @param {string[]} path
     * @param {string[]} names
     * @returns {number} the deepest node on `path` that exists
     */
    follow(path, names) {
        let node = 0;
        for (const name of path) {
            const next = this.children(node).find(child => names[this.name[child]] === name);
            if (next === undefined || this.width[next] === 0)
                break;
            node = next;
        }
        return node;
    }
}
