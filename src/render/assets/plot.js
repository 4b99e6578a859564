// The scrolling canvas: where each node is on the screen, and which one is under the pointer.

import { element, freshContext } from "./dom.js";
import { Painter, ROW_HEIGHT } from "./paint.js";
import { NO_NODE } from "./tree.js";

const ZOOM_MILLISECONDS = 160;

export class Plot {
    constructor() {
        this.canvas = element("canvas");
        this.outline = element("div", { class: "flame-outline", hidden: "" });
        this.sheet = element("div", {}, this.canvas, this.outline);
        this.root = element("div", {
            class: "flame-plot",
            tabindex: "0",
            role: "application",
            "aria-label": "Flame graph. Arrow keys move between frames, and Enter zooms.",
        }, this.sheet);

        /** @type {import("./paint.js").Scene | null} */
        this.scene = null;
        this.range = { from: 0, to: 1 };
        this.animation = 0;
        this.marked = NO_NODE;
        /** From the root's row, which stays in place when the window is resized. */
        this.scrolled = 0;

        this.root.addEventListener("scroll", () => {
            const { scrollTop, scrollHeight, clientHeight } = this.root;
            const icicle = this.scene && this.scene.icicle;
            if (clientHeight > 0)
                this.scrolled = icicle ? scrollTop : scrollHeight - clientHeight - scrollTop;
            this.paint();
        });
        new ResizeObserver(() => this.fitSheet()).observe(this.root);
    }

    /** @param {import("./paint.js").Scene} scene */
    show(scene) {
        const previous = this.scene;
        const { tree, zoom } = scene;
        const start = this.range;
        const end = { from: tree.left[zoom], to: tree.left[zoom] + tree.width[zoom] };
        const sameTree = previous !== null && previous.tree === tree;
        const animate = sameTree && previous.zoom !== zoom &&
            !window.matchMedia("(prefers-reduced-motion: reduce)").matches;

        cancelAnimationFrame(this.animation);
        this.scene = scene;
        this.range = animate ? start : end;
        if (!sameTree)
            this.scrolled = 0;
        this.root.style.setProperty("--graph-height", `${tree.levels * ROW_HEIGHT}px`);
        this.fitSheet();
        if (animate)
            this.glide(start, end, performance.now());
    }

    /**
     * @param {{from: number, to: number}} start
     * @param {{from: number, to: number}} end
     * @param {number} began
     */
    glide(start, end, began) {
        this.animation = requestAnimationFrame(() => {
            const remaining = Math.max(0, 1 - (performance.now() - began) / ZOOM_MILLISECONDS) ** 3;
            this.range = {
                from: end.from + (start.from - end.from) * remaining,
                to: end.to + (start.to - end.to) * remaining,
            };
            this.paint();
            if (remaining > 0)
                this.glide(start, end, began);
        });
    }

    /** @returns {number} */
    sheetHeight() {
        return Math.max(this.scene ? this.scene.tree.levels * ROW_HEIGHT : 0, this.root.clientHeight);
    }

    fitSheet() {
        if (!this.scene)
            return;
        const hidden = this.sheetHeight() - this.root.clientHeight;
        this.sheet.style.height = `${this.sheetHeight()}px`;
        this.canvas.style.height = `${this.root.clientHeight}px`;
        this.root.scrollTop = this.scene.icicle ? this.scrolled : hidden - this.scrolled;
        this.paint();
    }

    /**
     * Scrolls to a node that is out of sight.
     * @param {number} node
     */
    reveal(node) {
        if (!this.scene)
            return;
        const { height, rowTop } = this.viewport();
        const top = rowTop(this.scene.tree.depth[node]);
        if (top >= 0 && top + ROW_HEIGHT <= height)
            return;
        const middle = this.scene.tree.depth[node] * ROW_HEIGHT - height / 2;
        this.scrolled = Math.max(0, Math.min(middle, this.sheetHeight() - height));
        this.fitSheet();
    }

    /** @returns {import("./paint.js").Viewport} */
    viewport() {
        const { clientWidth, clientHeight, scrollTop } = this.root;
        const icicle = this.scene && this.scene.icicle;
        const rootTop = (icicle ? 0 : this.sheetHeight() - ROW_HEIGHT) - Math.round(scrollTop);
        return {
            width: clientWidth,
            height: clientHeight,
            ...this.range,
            rowTop: depth => rootTop + (icicle ? depth : -depth) * ROW_HEIGHT,
        };
    }

    paint() {
        if (!this.scene)
            return;
        const viewport = this.viewport();
        const context = freshContext(this.canvas, viewport.width, viewport.height);
        new Painter(context, this.scene, viewport).paintTree();
        this.mark(this.marked);
    }

    /**
     * Outlines a node, or none.
     * @param {number} node
     */
    mark(node) {
        this.marked = node;
        this.outline.hidden = node === NO_NODE;
        if (!this.scene || node === NO_NODE)
            return;
        const { tree } = this.scene;
        const { width, from, to, rowTop } = this.viewport();
        const pixel = (/** @type {number} */ offset) =>
            Math.floor(Math.max(0, Math.min(1, (offset - from) / (to - from))) * width);
        const left = pixel(tree.left[node]);
        Object.assign(this.outline.style, {
            left: `${left}px`,
            width: `${Math.max(3, pixel(tree.left[node] + tree.width[node]) - left - 1)}px`,
            top: `${rowTop(tree.depth[node]) + Math.round(this.root.scrollTop)}px`,
            height: `${ROW_HEIGHT - 1}px`,
        });
    }

    /**
     * @param {MouseEvent} event
     * @returns {number}
     */
    nodeUnder(event) {
        if (!this.scene)
            return NO_NODE;
        const { width, from, to, rowTop } = this.viewport();
        const bounds = this.canvas.getBoundingClientRect();
        const row = Math.floor((event.clientY - bounds.top - rowTop(0)) / ROW_HEIGHT);
        const offset = from + (event.clientX - bounds.left) / width * (to - from);
        return this.scene.tree.nodeAt(this.scene.icicle ? row : -row, offset);
    }
}
