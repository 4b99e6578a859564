// Draws the part of a tree that is on the screen. The work follows the pixels, not the nodes.

import { themeColor } from "./theme.js";

export const ROW_HEIGHT = 18;
const NARROWEST_BOX = 0.5;
const NARROWEST_LABEL = 34;
const LABEL_PADDING = 4;

/**
 * @typedef {object} Scene
 * @property {import("./tree.js").Tree} tree
 * @property {string[]} names
 * @property {import("./colors.js").Colors} colors
 * @property {import("./search.js").Search | null} search
 * @property {number} zoom the node that fills the width
 * @property {boolean} reversed
 * @property {boolean} icicle
 */

/**
 * @typedef {object} Viewport
 * @property {number} width in pixels
 * @property {number} height
 * @property {number} from the weight at the left edge
 * @property {number} to
 * @property {(depth: number) => number} rowTop
 */

/**
 * Without the suffix that its colour stands for.
 * @param {string} name
 * @returns {string}
 */
export function shortName(name) {
    return name.replace(/(.)_\[[kji]\]$/, "$1");
}

export class Painter {
    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Scene} scene
     * @param {Viewport} viewport
     */
    constructor(context, scene, viewport) {
        this.context = context;
        this.scene = scene;
        this.viewport = viewport;
        this.scale = viewport.width / (viewport.to - viewport.from);
        this.ink = themeColor("frame-ink");
        this.paleInk = themeColor("ink");
        this.match = themeColor("match");
        context.font = `12px ${themeColor("font")}`;
        context.textBaseline = "middle";
    }

    /**
     * @param {number} node
     * @returns {{left: number, right: number, top: number}} not clipped to the viewport
     */
    box(node) {
        const { tree } = this.scene;
        const left = (tree.left[node] - this.viewport.from) * this.scale;
        const top = this.viewport.rowTop(tree.depth[node]);
        return { left, right: left + tree.width[node] * this.scale, top };
    }

    paintTree() {
        const { tree, search } = this.scene;
        // Of the nodes that share a pixel only the first is drawn, or else the first match.
        const paintedTo = new Float64Array(tree.levels).fill(-1);
        const markedTo = paintedTo.slice();
        for (let node = 0; node < tree.count;) {
            const left = (tree.left[node] - this.viewport.from) * this.scale;
            const width = tree.width[node] * this.scale;
            const depth = tree.depth[node];
            if (left >= this.viewport.width)
                break;
            if (width === 0 || left + width <= 0) {
                node = tree.end[node];
            } else if (width >= NARROWEST_BOX) {
                this.paintNode(node++);
            } else if (left >= paintedTo[depth]) {
                paintedTo[depth] = Math.floor(left) + 1;
                this.paintNode(node++);
            } else if (search && search.leadsToMatch[node] && left >= markedTo[depth]) {
                markedTo[depth] = Math.floor(left) + 1;
                if (search.matches(node))
                    this.paintNode(node);
                node++;
            } else {
                node = tree.end[node];
            }
        }
    }

    /** @param {number} node */
    paintNode(node) {
        const { context, viewport, scene: { tree, colors, search, zoom } } = this;
        const box = this.box(node);
        if (box.top <= -ROW_HEIGHT || box.top >= viewport.height)
            return;
        const left = Math.floor(Math.max(box.left, 0));
        const whole = Math.max(Math.floor(Math.min(box.right, viewport.width) + 1e-6) - left, 1);
        const width = whole > 3 ? whole - 1 : whole;

        const matched = search !== null && search.matches(node);
        const faded = search ? !matched : tree.depth[node] < tree.depth[zoom];
        // A differential keeps its colours, which are the point of it.
        const marked = matched && !tree.base;
        const waiting = marked ? 0 : Math.round(width * colors.waitingPart(node));
        context.globalAlpha = faded ? 0.35 : 1;
        if (waiting > 0) {
            context.fillStyle = colors.fill(node, true);
            context.fillRect(left + width - waiting, box.top, waiting, ROW_HEIGHT - 1);
        }
        if (waiting < width) {
            context.fillStyle = marked ? this.match : colors.fill(node, false);
            context.fillRect(left, box.top, width - waiting, ROW_HEIGHT - 1);
        }

        context.globalAlpha = faded ? 0.75 : 1;
        if (width >= NARROWEST_LABEL) {
            const name = shortName(this.scene.names[tree.name[node]]);
            context.fillStyle = faded ? this.paleInk : this.ink;
            context.fillText(this.fit(name, width - 2 * LABEL_PADDING), left + LABEL_PADDING,
                box.top + ROW_HEIGHT / 2);
        }
    }

    /**
     * @param {string} text
     * @param {number} room in pixels
     * @returns {string}
     */
    fit(text, room) {
        let length = Math.min(text.length, Math.floor(room / 3));
        for (; length > 0; length--) {
            const label = length < text.length ? `${text.slice(0, length)}…` : text;
            const needed = this.context.measureText(label).width;
            if (needed <= room)
                return label;
            length = Math.min(length, Math.ceil(length * room / needed) + 1);
        }
        return "";
    }
}
