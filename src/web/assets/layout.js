// Lays the page out, and fills it in from the app's state.

import { button, element } from "../../render/assets/dom.js";
import { FlameViewer } from "../../render/assets/viewer.js";
import { downloadMenu, filterInput, headerControls, tabControls, timelineControls } from "./controls.js";
import { snapshotList } from "./snapshot.js";
import { threadPanel } from "./threads.js";
import { formatRange, parseRange } from "./time.js";
import { TimelineChart } from "./timeline.js";
import { topTable } from "./top.js";

/** @typedef {{title: string, detail: string, advice: string}} Notice */

/**
 * Replaces the children of `parent`, and keeps the keyboard's focus on the control that had it.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} children
 */
function refill(parent, children) {
    const controls = () => [...parent.querySelectorAll("button, select")];
    const focused = controls().indexOf(/** @type {Element} */ (document.activeElement));
    parent.replaceChildren(...children);
    const successor = controls()[focused];
    if (successor instanceof HTMLElement)
        successor.focus();
}

export class PageLayout {
    /** @param {import("./app.js").App} app */
    constructor(app) {
        this.app = app;
        this.viewer = new FlameViewer(({ zoom, search, reversed, icicle, side }) => {
            app.remember({ zoom, search, reversed, icicle, side });
            refill(this.download, [downloadMenu(app)]);
        });
        this.chart = new TimelineChart((range, other) => app.chooseRange(range, other),
            incident => app.go({ incident, zoom: "" }));
        this.focus = filterInput(app, "focus");
        this.ignore = filterInput(app, "ignore");
        this.filters = element("div", { class: "filters" },
            element("label", {}, "Only stacks with", this.focus), element("label", {}, "No stacks with", this.ignore));
        this.header = element("div", { class: "row" });
        this.rangeControls = element("div", { class: "row" });
        this.tabs = element("div");
        this.download = element("div");
        this.host = element("span", { class: "host" });
        this.caption = element("span", { class: "caption" });
        this.threads = element("div", { class: "threads" });
        this.side = element("aside", {}, this.threads, this.filters);
        this.sheet = element("div", { class: "sheet" });
        this.notice = element("div", { class: "notice", role: "alert" });
        this.panel = element("div", { class: "panel" }, this.viewer.root, this.sheet, this.notice);
        this.root = element("main", { class: "page" },
            element("header", { class: "row" }, element("img", { src: "icon.svg", alt: "" }),
                element("h1", {}, "stackd"), this.header, this.host, this.rangeControls),
            this.chart.root,
            element("div", { class: "row results" }, this.tabs, this.caption, this.download),
            element("div", { class: "columns" }, this.side, this.panel));
    }

    /** @returns {HTMLElement[]} */
    captionParts() {
        const { state, profile } = this.app;
        if (this.app.busy.has("profile"))
            return [element("span", { class: "chip selection" }, "Reading the windows…")];
        if (!profile || state.tab === "snapshot")
            return [];
        const baseline = parseRange(state.baseline);
        const { windows } = profile.top;
        const what = state.incident ? "incident" : `${windows} window${windows === 1 ? "" : "s"}`;
        const parts = [element("span", { class: "chip selection" }, `${formatRange(profile.found)} · ${what}`)];
        if (baseline)
            parts.push(element("span", { class: "chip baseline", title: profile.top.base_description || "" },
                `baseline ${formatRange(baseline)}`));
        else if (state.dragging)
            parts.push(element("span", { class: "chip baseline" }, "Drag over the timeline to choose a baseline"));
        if (profile.warnings.length > 0)
            parts.push(element("span", { class: "chip warning", title: profile.warnings.join("\n") },
                profile.warnings[0]));
        return parts;
    }

    /** @param {Notice | null} notice */
    showNotice(notice) {
        this.notice.hidden = !notice;
        if (notice)
            this.notice.replaceChildren(element("h2", {}, notice.title), element("p", {}, notice.detail),
                element("p", {}, notice.advice), button("Try again", "Ask the server again", () => this.app.reload()));
    }

    showPanel() {
        const { app } = this;
        const { state, profile, snapshot } = app;
        const notice = app.notice();
        this.showNotice(notice);
        this.viewer.root.hidden = notice !== null || !profile || state.tab !== "flame";
        this.sheet.hidden = notice !== null || state.tab === "flame";
        if (profile && !this.viewer.root.hidden)
            this.viewer.show(profile.flame, state);
        if (state.tab === "top")
            refill(this.sheet, profile ? [topTable(app, profile)] : []);
        if (state.tab === "snapshot")
            refill(this.sheet, snapshot ? snapshotList(app, snapshot) : []);
    }

    showTimeline() {
        const { app } = this;
        const span = app.span();
        this.chart.root.hidden = this.rangeControls.hidden = !app.timeline || !span;
        if (app.timeline && span)
            this.chart.show(app.timeline, span);
        const selection = app.state.incident && app.profile ? app.profile.found : app.selection();
        this.chart.setRanges({ baseline: parseRange(app.state.baseline), selection });
    }

    update() {
        const { app } = this;
        const { state } = app;
        document.title = [state.target, app.host, "stackd"].filter(part => part).join(" · ");
        this.root.setAttribute("aria-busy", String(app.busy.size > 0));
        this.host.textContent = app.host && `on ${app.host}`;
        if (!this.filters.contains(document.activeElement))
            [this.focus.value, this.ignore.value] = [state.focus, state.ignore];
        this.side.hidden = state.tab === "snapshot" || !app.span();
        this.tabs.hidden = !state.target;
        refill(this.header, headerControls(app));
        refill(this.rangeControls, timelineControls(app));
        refill(this.tabs, [tabControls(app)]);
        refill(this.download, [downloadMenu(app)]);
        refill(this.caption, this.captionParts());
        refill(this.threads, threadPanel(app, app.profile));
        this.showTimeline();
        this.showPanel();
    }
}
