// The table of the heaviest functions.

import { button, element, setPressed } from "../../render/assets/dom.js";
import { literalPattern } from "../../render/assets/search.js";
import { formatChange, formatNumber, formatShare, formatWeight } from "../../render/assets/units.js";
import { withBar } from "./threads.js";

/**
 * @param {import("./api.js").Profile} profile
 * @param {number} now
 * @param {number} [base]
 * @returns {HTMLElement[]}
 */
function weightCells({ flame, top: { total } }, now, base = 0) {
    const amount = element("td", {}, formatWeight(now, flame.unit));
    if (!flame.nodes.base)
        return [amount, withBar(element("td", {}, formatShare(now, total)), now, total)];
    const change = element("td", { class: now > base ? "more" : "less" }, formatChange(base, now, flame.unit));
    return [amount, withBar(change, now - base, total)];
}

/**
 * @param {import("./app.js").App} app
 * @param {import("./api.js").Profile} profile
 * @returns {HTMLElement}
 */
export function topTable(app, profile) {
    const byTotal = app.state.sort === "total";
    const table = byTotal ? profile.top_cum : profile.top_sites || profile.top;
    const { functions, function_count } = table;
    const headings = ["Self", "Total"].map(label => {
        const sort = button(label, "Sort by this", () => app.go({ sort: label.toLowerCase() }));
        setPressed(sort, byTotal === (label === "Total"));
        return element("th", { colspan: "2" }, sort);
    });

    const rows = functions.map(row => {
        const search = `^${literalPattern(row.function || row.name)}$`;
        return element("tr", {},
            ...weightCells(profile, row.flat, row.base_flat),
            ...weightCells(profile, row.cum, row.base_cum),
            element("td", {}, button(row.name, "Find it in the flame graph", () => app.go({ tab: "flame", search })),
                row.caller ? ` under ${row.caller}` : ""));
    });
    const noun = table === profile.top_sites ? "Sites" : "Functions";
    const heading = `${noun}: ${functions.length} of ${formatNumber(function_count)}`;
    return element("table", { class: "top" },
        element("thead", {}, element("tr", {}, ...headings, element("th", {}, heading))),
        element("tbody", {}, ...rows));
}
