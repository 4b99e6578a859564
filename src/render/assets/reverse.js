// Turns a call tree inside out, so that each function comes first and its callers follow.

import { Tree } from "./tree.js";

/** Stacks share few frames from that end, so the tree can grow a hundredfold. Roughly its limit. */
const REVERSED_NODE_LIMIT = 4e6;

/**
 * @param {Tree} tree
 * @param {number} small the name that stands for the callers of the narrowest, past the limit
 * @returns {Tree}
 */
export function reverseTree(tree, small) {
    const { value, base, waiting } = tree.own;
    const width = (/** @type {number} */ node) => value[node] + (base ? base[node] : 0);

    // Each node with weight of its own ends a stack. `reached` is how far up each has been read.
    const reached = Int32Array.from(value.keys());
    const stacks = reached.filter(node => width(node) > 0);
    const nameReached = (/** @type {number} */ stack) => tree.name[reached[stack]];
    /** @type {(from: number, to: number, weigh: (stack: number) => number) => number} */
    const sum = (from, to, weigh) => {
        let total = 0;
        for (let at = from; at < to; at++)
            total += weigh(stacks[at]);
        return total;
    };
    const narrowest = sum(0, stacks.length, stack => tree.depth[stack]) <= REVERSED_NODE_LIMIT ? 0 :
        sum(0, stacks.length, stack => tree.depth[stack] * width(stack)) / REVERSED_NODE_LIMIT;

    /** @type {import("./tree.js").Nodes} */
    const nodes = { depth: [], name: [], value: [], base: base && [], waiting: waiting && [] };
    /** @type {(depth: number, name: number, from: number, to: number) => void} */
    const addNode = (depth, name, from, to) => {
        nodes.depth.push(depth);
        nodes.name.push(name);
        nodes.value.push(sum(from, to, stack => value[stack]));
        if (nodes.base && base)
            nodes.base.push(sum(from, to, stack => base[stack]));
        if (nodes.waiting && waiting)
            nodes.waiting.push(sum(from, to, stack => waiting[stack]));
    };

    // Each entry is a run of `stacks` that agree so far, and becomes one node.
    const runs = [{ from: 0, to: stacks.length, depth: 0, name: 0 }];
    for (let run = runs.pop(); run; run = runs.pop()) {
        if (run.to - run.from > 1)
            stacks.subarray(run.from, run.to).sort((a, b) => nameReached(a) - nameReached(b));
        // A stack that has been read to the root sorts first. There is one at most.
        const rest = run.from + Number(nameReached(stacks[run.from]) === 0);
        addNode(run.depth, run.name, run.from, rest);
        if (rest < run.to && narrowest > 0 && sum(rest, run.to, width) < narrowest) {
            addNode(run.depth + 1, small, rest, run.to);
            continue;
        }

        for (let to = run.to, from = to; to > rest; to = from) {
            const name = nameReached(stacks[to - 1]);
            for (; from > rest && nameReached(stacks[from - 1]) === name; from--)
                reached[stacks[from - 1]] = tree.parent[reached[stacks[from - 1]]];
            runs.push({ from, to, depth: run.depth + 1, name });
        }
    }
    return new Tree(nodes);
}
