// The side panel that leads from all threads to a pool, and on to one thread.

import { button, element } from "../../render/assets/dom.js";
import { formatShare, formatWeight } from "../../render/assets/units.js";

/**
 * @param {HTMLElement} target
 * @param {number} part
 * @param {number} whole
 * @returns {HTMLElement} the target, with a bar of that share behind it
 */
export function withBar(target, part, whole) {
    target.classList.add("bar");
    target.style.backgroundSize = `${whole > 0 ? Math.min(100, 100 * Math.abs(part) / whole) : 0}% 100%`;
    return target;
}

/**
 * @param {import("./app.js").App} app
 * @param {import("./api.js").Profile | null} profile
 * @returns {HTMLElement[]}
 */
export function threadPanel(app, profile) {
    const { pool, thread } = app.state;
    const trail = [button("All threads", "Every thread, merged by pool", () => app.go({ pool: "", thread: "" }))];
    if (pool)
        trail.push(button(pool, "The threads of this pool", () => app.go({ thread: "" })));
    if (thread)
        trail.push(button(thread, "This thread alone", () => {}));
    trail[trail.length - 1].setAttribute("aria-current", "true");

    const rows = !profile || thread ? [] : profile.threads.map(({ name, weight }) => {
        const hint = `${name}: ${formatWeight(weight, profile.flame.unit)}`;
        const row = button("", hint, () => app.go(pool ? { thread: name, zoom: "" } : { pool: name, zoom: "" }));
        row.append(element("span", {}, name), element("small", {}, formatShare(weight, profile.top.total)));
        return withBar(row, weight, profile.top.total);
    });
    return [element("nav", {}, ...trail), element("div", { class: "thread-list" }, ...rows)];
}
