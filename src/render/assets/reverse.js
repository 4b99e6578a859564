// Turns a call tree inside out, so that each function comes first and its callers follow.

import { Tree } from "./tree.js";

/**
 * @param {Tree} tree
 * @returns {Tree}
 */
export function reverseTree(tree) {
    const { value, base, waiting } = tree.own;
    /** @type {import("./tree.js").Nodes} */
    const nodes = { depth: [], name: [], value: [], base: base && [], waiting: waiting && [] };

    // Each node with weight of its own ends a stack. `reached` is how far up each has been read.
    const reached = Int32Array.from(value.keys());
    const stacks = reached.filter(node => value[node] > 0 || (base !== undefined && base[node] > 0));
    const nameReached = (/** @type {number} */ stack) => tree.name[reached[stack]];

    // Each entry is a run of `stacks` that agree so far, and becomes one node.
    const runs = [{ from: 0, to: stacks.length, depth: 0, name: 0 }];
    for (let run = runs.pop(); run; run = runs.pop()) {
        if (run.to - run.from > 1)
            stacks.subarray(run.from, run.to).sort((a, b) => nameReached(a) - nameReached(b));

        let to = run.to;
        while (to > run.from && nameReached(stacks[to - 1]) !== 0) {
            const name = nameReached(stacks[to - 1]);
            let from = to;
            for (; from > run.from && nameReached(stacks[from - 1]) === name; from--)
                reached[stacks[from - 1]] = tree.parent[reached[stacks[from - 1]]];
            runs.push({ from, to, depth: run.depth + 1, name });
            to = from;
        }

        // No two stacks are the same, so at most one has been read to the root.
        const ended = to > run.from;
        nodes.depth.push(run.depth);
        nodes.name.push(run.name);
        nodes.value.push(ended ? value[stacks[run.from]] : 0);
        if (nodes.base && base)
            nodes.base.push(ended ? base[stacks[run.from]] : 0);
        if (nodes.waiting && waiting)
            nodes.waiting.push(ended ? waiting[stacks[run.from]] : 0);
    }
    return new Tree(nodes);
}
