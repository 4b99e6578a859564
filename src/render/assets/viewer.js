// An interactive flame graph. `stackctl flame` and `stackctl serve` both show this one.

import { Colors } from "./colors.js";
import { describeNode, describeSearch, describeZoom } from "./details.js";
import { element, showNear } from "./dom.js";
import { handleKey, keyHelp, nextMatch } from "./keys.js";
import { Plot } from "./plot.js";
import { reverseTree } from "./reverse.js";
import { Search } from "./search.js";
import { onThemeChange } from "./theme.js";
import { Toolbar } from "./toolbar.js";
import { NO_NODE, Tree } from "./tree.js";

/**
 * All that the reader has chosen. It names frames, so it outlives the data.
 * @typedef {object} View
 * @property {string} zoom the names from the root, joined by semicolons
 * @property {string} search
 * @property {boolean} reversed
 * @property {boolean} icicle
 * @property {string} side whose widths a differential shows
 */

/** @type {View} */
export const PLAIN_VIEW = { zoom: "", search: "", reversed: false, icicle: false, side: "both" };

export class FlameViewer {
    /**
     * @param {(changes: Partial<View>, gesture?: object) => void} change takes what the reader asks
     *     for, as Address.go does. The viewer only draws the view that `show` gives it.
     */
    constructor(change) {
        this.change = change;
        this.view = PLAIN_VIEW;
        /** @type {import("./tree.js").FlameData | null} */
        this.data = null;
        /** @type {Map<boolean, Tree>} by whether it is reversed */
        this.trees = new Map();
        this.cursor = NO_NODE;

        this.plot = new Plot();
        this.toolbar = new Toolbar(this);
        this.status = element("span", { class: "flame-status" });
        this.legend = element("span", { class: "legend" });
        this.tooltip = element("div", { class: "tooltip flame-tooltip", role: "status", hidden: "" });
        this.help = element("div", { class: "flame-help", hidden: "" }, keyHelp());
        this.root = element("div", { class: "flame" }, this.toolbar.root, this.plot.root,
            element("div", { class: "flame-footer" }, this.status, this.legend), this.tooltip, this.help);
        this.listen();
    }

    listen() {
        const { canvas } = this.plot;
        canvas.addEventListener("mousemove", event => {
            const node = this.plot.nodeUnder(event);
            canvas.style.cursor = node === NO_NODE ? "" : "pointer";
            this.point(node, event.clientX, event.clientY);
        });
        canvas.addEventListener("mouseleave", () => this.point(NO_NODE, 0, 0));
        canvas.addEventListener("click", event => this.zoomTo(this.plot.nodeUnder(event)));
        document.addEventListener("keydown", event => {
            if (this.root.offsetHeight > 0)
                handleKey(this, event);
        });
        onThemeChange(() => this.render(true));
    }

    /**
     * @param {import("./tree.js").FlameData} data
     * @param {View} view
     */
    show(data, view) {
        const isNew = data !== this.data;
        const before = this.view;
        const differs = (/** @type {(keyof View)[]} */ ...keys) => isNew || keys.some(key => view[key] !== before[key]);
        if (isNew)
            this.trees = new Map([[data.reversed, new Tree(data.nodes)]]);
        this.data = data;
        this.view = view;
        if (differs("zoom", "search", "reversed", "icicle", "side"))
            this.render(differs("reversed", "side"));
        if (differs("search", "reversed") && this.plot.scene) {
            const match = nextMatch(this.plot.scene, NO_NODE, 1);
            this.plot.reveal(match === NO_NODE ? this.plot.scene.zoom : match);
        }
    }

    /** @param {boolean} afresh whether the tree or its colours may have changed */
    render(afresh) {
        const { data, view } = this;
        if (!data)
            return;
        const tree = this.trees.get(view.reversed) || reverseTree([...this.trees.values()][0], data.small);
        this.trees.set(view.reversed, tree);
        const colors = new Colors(data, tree);
        if (afresh) {
            tree.layOut(view.side);
            this.legend.replaceChildren(...colors.legend());
        }

        const scene = {
            tree,
            colors,
            names: data.names,
            search: view.search ? new Search(tree, data.names, view.search) : null,
            zoom: tree.follow(view.zoom.split(";"), data.names),
            reversed: view.reversed,
            icicle: view.icicle,
        };
        this.point(NO_NODE, 0, 0);
        this.toolbar.update(view, scene);
        this.toolbar.matched.textContent = describeSearch(data, scene);
        this.status.textContent = describeZoom(data, scene);
        this.plot.show(scene);
    }

    /**
     * Outlines a node and describes it beside a point of the window.
     * @param {number} node
     * @param {number} x
     * @param {number} y
     */
    point(node, x, y) {
        this.cursor = node;
        this.plot.mark(node);
        this.tooltip.hidden = true;
        if (node === NO_NODE || !this.data || !this.plot.scene)
            return;
        this.tooltip.replaceChildren(...describeNode(this.data, this.plot.scene, node));
        showNear(this.tooltip, x, y);
    }

    /**
     * Points at a node for the keyboard.
     * @param {number} node
     */
    select(node) {
        this.plot.root.focus();
        this.plot.mark(node);
        this.plot.outline.scrollIntoView({ block: "nearest" });
        const { left, bottom } = this.plot.outline.getBoundingClientRect();
        this.point(node, left, bottom - 9);
    }

    /**
     * Zooms out first if the zoom hides every match.
     * @param {number} from a match, or NO_NODE for the widest
     * @param {number} step 1 or -1
     */
    selectMatch(from, step) {
        const { scene } = this.plot;
        if (scene && scene.search && scene.search.leadsToMatch[0] && nextMatch(scene, from, step) === NO_NODE)
            this.change({ zoom: "" });
        if (this.plot.scene)
            this.select(nextMatch(this.plot.scene, from, step));
    }

    /** @param {number} node */
    zoomTo(node) {
        const { scene } = this.plot;
        if (scene && node !== NO_NODE)
            this.change({ zoom: scene.tree.pathTo(node, scene.names).join(";") });
    }

    /** @param {"reversed" | "icicle"} option */
    toggle(option) {
        this.change(option === "icicle" ? { icicle: !this.view.icicle } :
            { reversed: !this.view.reversed, zoom: "" });
    }

    toggleHelp() {
        this.help.hidden = !this.help.hidden;
    }

    reset() {
        if (this.help.hidden)
            this.change({ zoom: "", search: "" });
        this.help.hidden = true;
    }
}
