// The page's state, which lives in its address, and the requests that follow from it.

import { addressOf, readAddress } from "../../render/assets/address.js";
import { PLAIN_VIEW } from "../../render/assets/viewer.js";
import { Channel, targetPath } from "./api.js";
import { SPANS } from "./controls.js";
import { PageLayout } from "./layout.js";
import { MINUTE, parseRange, rangeEnds } from "./time.js";

/** @typedef {import("./api.js").Range} Range */
/** @typedef {"targets" | "timeline" | "profile" | "snapshot"} Subject */

const LATEST = 15 * MINUTE;
const REFRESH_MILLISECONDS = 20e3;

const PLAIN_STATE = {
    target: "",
    type: "cpu",
    /** Ranges are as parseRange takes them. With none, the selection is the latest windows. */
    range: "",
    baseline: "",
    /** While comparing, which of the two a drag sets. */
    dragging: "",
    incident: "",
    /** A name in SPANS, or a range. */
    span: "All",
    pool: "",
    thread: "",
    focus: "",
    ignore: "",
    tab: "flame",
    sort: "self",
    ...PLAIN_VIEW,
};

/** @typedef {typeof PLAIN_STATE} State */

export class App {
    constructor() {
        this.state = readAddress(PLAIN_STATE);
        this.host = "";
        /** @type {string[]} */
        this.targets = [];
        /** @type {import("./api.js").Timeline | null} */
        this.timeline = null;
        /** @type {import("./api.js").Profile | null} */
        this.profile = null;
        /** @type {import("./snapshot.js").Snapshot | null} */
        this.snapshot = null;
        /** @type {Range | null} fixed when the target opens, so that the graph holds still */
        this.latest = null;

        /** @type {Map<Subject, {channel: Channel, path: string}>} */
        this.asked = new Map();
        /** @type {Set<Subject>} */
        this.busy = new Set();
        /** @type {Map<Subject, {message: string, status: number}>} */
        this.failures = new Map();
        this.layout = new PageLayout(this);
    }

    start() {
        document.body.append(this.layout.root);
        window.addEventListener("popstate", () => this.enter(readAddress(PLAIN_STATE)));
        setInterval(() => this.refreshTimeline(), REFRESH_MILLISECONDS);
        this.sync();
    }

    /** @returns {Range | null} */
    selection() {
        return parseRange(this.state.range) || this.latest;
    }

    /** @returns {Range | null} what the timeline shows; null if the target has no windows */
    span() {
        const extent = this.timeline && this.timeline.extent;
        const length = SPANS[this.state.span] || Infinity;
        return extent && (parseRange(this.state.span) ||
            { since: Math.max(extent.since, extent.until - length), until: extent.until });
    }

    /**
     * Changes the address in place. From here on it names the range, so that it can be shared.
     * @param {Partial<State>} changes
     */
    remember(changes) {
        const range = this.latest ? rangeEnds(this.selection()).join("/") : this.state.range;
        this.state = { ...this.state, range, ...changes };
        history.replaceState(null, "", addressOf(this.state, PLAIN_STATE));
    }

    /**
     * Changes the state, so that the browser's Back button undoes it.
     * @param {Partial<State>} changes
     */
    go(changes) {
        this.remember({});
        history.pushState(null, "", addressOf({ ...this.state, ...changes }, PLAIN_STATE));
        this.enter({ ...this.state, ...changes });
    }

    /** @param {State} state */
    enter(state) {
        if (state.target !== this.state.target) {
            this.timeline = this.profile = this.snapshot = this.latest = null;
            this.forget("timeline", "profile");
        }
        if (state.tab !== this.state.tab || state.target !== this.state.target)
            this.forget("snapshot");
        this.state = state;
        this.sync();
    }

    /** @param {string} target */
    openTarget(target) {
        const { type, span, tab } = this.state;
        this.go({ ...PLAIN_STATE, target, type, span, tab });
    }

    /**
     * @param {Range} range
     * @param {boolean} other whether to set the range that a drag does not usually set
     */
    chooseRange(range, other) {
        const text = rangeEnds(range).join("/");
        const tab = this.state.tab === "snapshot" ? "flame" : this.state.tab;
        if ((this.state.dragging === "baseline") !== other)
            this.go({ tab, baseline: text, dragging: this.state.dragging || "selection" });
        else
            this.go({ tab, range: text, incident: "" });
    }

    showLatest() {
        this.forget("timeline");
        this.remember({});
        this.latest = null;
        this.go({ range: "", incident: "", span: parseRange(this.state.span) ? "All" : this.state.span });
    }

    takeSnapshot() {
        this.forget("snapshot");
        this.sync();
    }

    reload() {
        this.forget(...this.asked.keys());
        this.sync();
    }

    /** Redraws only the timeline, unless the page was waiting for its first window. */
    refreshTimeline() {
        if (document.hidden || this.busy.size > 0 || !this.state.target)
            return;
        const path = this.timelinePath();
        if (!this.span()) {
            this.reload();
            return;
        }
        new Channel().ask(path, timeline => {
            if (path !== this.timelinePath())
                return;
            this.timeline = timeline;
            this.layout.showTimeline();
        }, () => {});
    }

    /** @returns {string} */
    timelinePath() {
        const [since, until] = rangeEnds(parseRange(this.state.span));
        const last = Number.isFinite(SPANS[this.state.span]) ? this.state.span : "";
        return targetPath(this.state.target, "timeline", { since, until, last });
    }

    /**
     * @param {string} leaf
     * @param {Record<string, string>} [more]
     * @returns {string}
     */
    profilePath(leaf, more = {}) {
        const { target, type, incident, pool, thread, focus, ignore, baseline } = this.state;
        const [since, until] = rangeEnds(incident ? null : this.selection());
        const [base_since, base_until] = rangeEnds(parseRange(baseline));
        return targetPath(target, leaf,
            { type, since, until, base_since, base_until, incident, pool, thread, focus, ignore, ...more });
    }

    /** @param {...Subject} subjects to be asked for again */
    forget(...subjects) {
        for (const subject of subjects) {
            const asked = this.asked.get(subject);
            if (asked)
                asked.channel.cancel();
            [this.asked, this.busy, this.failures].forEach(known => known.delete(subject));
        }
    }

    /**
     * Asks, unless that path was the last one asked for.
     * @param {Subject} subject
     * @param {string} path
     * @param {(reply: any) => void} take gets null on failure
     */
    need(subject, path, take) {
        const asked = this.asked.get(subject);
        if (asked && asked.path === path)
            return;
        this.forget(subject);
        const channel = new Channel();
        this.asked.set(subject, { channel, path });
        this.busy.add(subject);
        const finish = (/** @type {any} */ reply) => {
            this.busy.delete(subject);
            take(reply);
            this.sync();
        };
        channel.ask(path, finish, (message, status) => {
            this.failures.set(subject, { message, status });
            finish(null);
        }, subject === "snapshot" ? "POST" : "GET");
    }

    /** @param {import("./api.js").Timeline | null} timeline */
    takeTimeline(timeline) {
        this.timeline = timeline;
        if (!timeline || !timeline.extent)
            return;
        const { since, until } = timeline.extent;
        this.latest = this.latest || { since: Math.max(since, until - LATEST), until };
        if (timeline.types.length > 0 && !timeline.types.some(({ name }) => name === this.state.type))
            this.remember({ type: timeline.types[0].name });
    }

    /** Asks for whatever the state needs and the page lacks, and shows what there is. */
    sync() {
        this.need("targets", "api/targets", reply => {
            ({ host: this.host, targets: this.targets } = reply || { host: "", targets: [] });
        });
        this.state.target = this.state.target || this.targets[0] || "";
        const { target, tab } = this.state;
        if (target)
            this.need("timeline", this.timelinePath(), reply => this.takeTimeline(reply));
        if (target && tab === "snapshot")
            this.need("snapshot", targetPath(target, "snapshot"), reply => { this.snapshot = reply; });
        else if (this.latest)
            this.need("profile", this.profilePath("profile"), reply => { this.profile = reply; });
        this.layout.update();
    }

    /** @returns {import("./layout.js").Notice | null} why there is nothing to show */
    notice() {
        const { target, tab } = this.state;
        const last = tab === "snapshot" ? "snapshot" : "profile";
        const failure = this.failures.get("targets") || this.failures.get("timeline") || this.failures.get(last);
        if (failure && failure.status === 404 && failure === this.failures.get("profile")) {
            const advice = "Drag over another part of the timeline, choose another kind of profile, or clear a filter.";
            return { title: "Nothing in this selection", detail: failure.message, advice };
        }
        if (failure)
            return { title: "This cannot be shown", detail: failure.message, advice: "" };
        if (this.busy.size > 0 || (target && (this.span() || tab === "snapshot")))
            return null;
        return target ? {
            title: `No windows of ${target} yet`,
            detail: "stackd writes one at the end of each interval, by default each minute.",
            advice: "Run “stackctl flush” to have one now, or “stackctl status” to see what stackd is doing.",
        } : {
            title: "No targets yet",
            detail: "Nothing is being profiled, and there are no profiles on disk.",
            advice: "Add a [target NAME] section to stackd.conf, then run “stackctl reload”.",
        };
    }
}
