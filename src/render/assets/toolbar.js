// The controls above a flame graph.

import { button, element, setPressed } from "./dom.js";
import { toggleTheme } from "./theme.js";
import { NO_NODE } from "./tree.js";

export class Toolbar {
    /** @param {import("./viewer.js").FlameViewer} viewer */
    constructor(viewer) {
        this.search = element("input", {
            type: "search",
            class: "flame-search",
            placeholder: "Search frames (regex)",
            "aria-label": "Search frames",
            spellcheck: "false",
        });
        let typing = {};
        this.search.addEventListener("blur", () => { typing = {}; });
        this.search.addEventListener("input", () => viewer.change({ search: this.search.value }, typing));
        this.search.addEventListener("keydown", event => {
            if (event.key === "Enter") {
                viewer.selectMatch(NO_NODE, 1);
            } else if (event.key === "Escape") {
                viewer.change({ search: "" });
                viewer.plot.root.focus();
            }
        });

        this.matched = element("output", { class: "flame-matched" });
        this.reset = button("Reset", "Reset the zoom and the search (Escape)", () => viewer.reset());
        this.reverse = button("Reverse", "Each function, then its callers (r)", () => viewer.toggle("reversed"));
        this.icicle = button("Icicle", "Put the root at the top (i)", () => viewer.toggle("icicle"));
        this.sides = [
            ["Baseline", "Widths show the baseline"],
            ["Both", "Widths show both together, so that code that is gone can be seen"],
            ["Now", "Widths show the newer profile"],
        ].map(([label, hint]) => button(label, hint, () => viewer.change({ side: label.toLowerCase() })));
        this.sideGroup = element("span", { class: "segments" }, ...this.sides);

        const help = button("?", "Keys (?)", () => viewer.toggleHelp());
        help.setAttribute("aria-label", "Keys");
        this.root = element("div", { class: "flame-toolbar" },
            this.search, this.matched, this.reset, this.sideGroup,
            element("span", { class: "segments" }, this.reverse, this.icicle),
            button("Theme", "Light or dark (t)", toggleTheme), help);
    }

    /**
     * @param {import("./viewer.js").View} view
     * @param {import("./paint.js").Scene} scene
     */
    update(view, { tree, zoom }) {
        if (this.search.value !== view.search)
            this.search.value = view.search;
        this.reset.disabled = zoom === 0 && !view.search;
        setPressed(this.reverse, view.reversed);
        setPressed(this.icicle, view.icicle);
        this.sideGroup.hidden = !tree.base || tree.base[0] === 0;
        for (const side of this.sides)
            setPressed(side, String(side.textContent).toLowerCase() === view.side);
    }
}
