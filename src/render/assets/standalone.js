// Starts the viewer in a file that `stackctl flame` wrote.

import { Address } from "./address.js";
import { element } from "./dom.js";
import { FlameViewer, PLAIN_VIEW } from "./viewer.js";

/**
 * In an SVG file the viewer takes the place of the drawing, which is for where scripts do not run.
 * @returns {Element}
 */
function pageContainer() {
    const svg = document.documentElement;
    const drawing = document.getElementById("drawing");
    if (!drawing)
        return document.body;
    const container = document.createElementNS(svg.namespaceURI, "foreignObject");
    for (const sized of [svg, container]) {
        sized.setAttribute("width", "100%");
        sized.setAttribute("height", "100%");
    }
    svg.removeAttribute("viewBox");
    drawing.setAttribute("display", "none");
    return svg.appendChild(container);
}

function startStandalone() {
    const source = /** @type {Element} */ (document.getElementById("flame-data"));
    /** @type {import("./tree.js").FlameData} */
    const data = JSON.parse(String(source.textContent));
    const defaults = { ...PLAIN_VIEW, ...data.view, reversed: data.reversed };
    /** @type {Address<import("./viewer.js").View>} */
    const address = new Address(defaults, () => viewer.show(data, address.state));
    const viewer = new FlameViewer((changes, gesture) => address.go(changes, gesture));

    const heading = element("header", {}, element("h1", {}, data.title), element("p", {}, data.subtitle));
    pageContainer().append(element("main", { class: "page standalone" }, heading, viewer.root));
    viewer.show(data, address.state);
}

startStandalone();
