// The table of the heaviest functions, or of whatever else the stacks are grouped by.

import { button, element, setPressed } from "../../render/assets/dom.js";
import { literalPattern } from "../../render/assets/search.js";
import { formatChange, formatNumber, formatShare, formatWeight } from "../../render/assets/units.js";
import { segments } from "./controls.js";
import { withBar } from "./threads.js";
import { capitalised } from "./wording.js";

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
 * @param {import("./api.js").TopRow} row
 * @param {string} by
 * @returns {HTMLElement}
 */
function nameCell(app, row, by) {
    // A module is no frame, so the graph has nothing to find.
    if (by === "module")
        return element("td", {}, element("span", {}, row.name));
    const search = `^${literalPattern(row.function || row.name)}$`;
    const find = button(row.name, "Find it in the flame graph", () => app.go({ tab: "flame", search, zoom: "" }));
    if (row.caller)
        find.append(element("small", {}, ` under ${row.caller}`));
    return element("td", {}, find);
}

/**
 * @param {import("./app.js").App} app
 * @param {import("./api.js").Profile} profile
 * @returns {HTMLElement[]}
 */
export function topTable(app, profile) {
    const byTotal = app.state.sort === "total";
    const { functions, function_count, by } = byTotal ? profile.top_cum : profile.top_sites || profile.top;
    const headings = ["Self", "Total"].map(label => {
        const sort = button(label, "Sort by this", () => app.go({ sort: label.toLowerCase() }));
        setPressed(sort, byTotal === (label === "Total"));
        return element("th", { colspan: "2", scope: "colgroup" }, sort);
    });
    const rows = functions.map(row => element("tr", {},
        ...weightCells(profile, row.flat, row.base_flat), ...weightCells(profile, row.cum, row.base_cum),
        nameCell(app, row, by)));

    const choices = profile.groupings.map(({ name, plural }) => [name, capitalised(plural), `A row for each ${name}`]);
    const [, noun] = choices.find(([name]) => name === by) || choices[0];
    const heading = element("th", { scope: "col" }, `${noun}: ${functions.length} of ${formatNumber(function_count)}`);
    return [
        element("div", { class: "row groupings" }, segments("Rows", choices, by, name => app.go({ by: name }))),
        element("table", { class: byTotal ? "top by-total" : "top by-self" },
            element("thead", {}, element("tr", {}, ...headings, heading)), element("tbody", {}, ...rows)),
    ];
}
