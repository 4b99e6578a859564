// Keeps the requests and the screen in step with the state, and has the reader's larger actions.

import { Address } from "../../render/assets/address.js";
import { targetPath } from "./api.js";
import { download } from "./download.js";
import { findingRange, findingState } from "./findings.js";
import { PageLayout } from "./layout.js";
import { downloadPath, findingsPath, profilePath, secondsPath, timelinePath } from "./paths.js";
import { Replies } from "./replies.js";
import { betweenClicks, closeMenusWhenLeft } from "./screen.js";
import { completions, corrections, extentOf, newest, NO_FILTERS, PLAIN_STATE } from "./state.js";
import { spanRange, spanShowing } from "./state.js";
import { overlaps, parseRange, rangeAround, rangeText, SECOND } from "./time.js";

/** @typedef {import("./api.js").Range} Range */
/** @typedef {import("./state.js").State} State */

const POLL_MILLISECONDS = 5e3;
const POLLS_PER_REFRESH = 4;
const ZOOM_FACTOR = 4;

export class App {
    constructor() {
        /** @type {Address<State>} */
        this.address = new Address(PLAIN_STATE, () => this.sync());
        this.replies = new Replies(() => this.sync());
        /** @type {State | null} the last that left nothing open */
        this.completed = null;
        this.downloads = { pending: 0, failure: "" };
        this.layout = new PageLayout(this);
        this.show = betweenClicks(() => this.layout.update());
    }

    start() {
        document.body.append(this.layout.root);
        closeMenusWhenLeft();
        let polls = 0;
        setInterval(() => this.poll(++polls % POLLS_PER_REFRESH === 0), POLL_MILLISECONDS);
        document.addEventListener("visibilitychange", () => this.poll(true));
        this.sync();
    }

    /** @returns {State} */
    get state() {
        return this.address.state;
    }

    /** @returns {{host: string, targets: string[]}} */
    get site() {
        return this.replies.last("targets") || { host: "", targets: [] };
    }

    /** @returns {import("./api.js").Timeline | null} */
    get timeline() {
        return this.replies.last("timeline");
    }

    /** @returns {import("./api.js").Profile | null} */
    get profile() {
        return this.replies.good("profile");
    }

    /** @returns {import("./api.js").Incident | null} */
    get incident() {
        return this.replies.good("incident");
    }

    /** @returns {import("./api.js").Steps | null} */
    get seconds() {
        const reply = this.replies.good("seconds");
        return reply && reply.steps;
    }

    /** @returns {import("./api.js").Finding[]} those in the span */
    get findings() {
        const { span } = this;
        /** @type {import("./api.js").Explanation | null} */
        const reply = this.replies.good("findings");
        return reply && span ? reply.findings.filter(finding => overlaps(findingRange(finding), span)) : [];
    }

    /** @returns {import("./api.js").Finding | undefined} the one whose time is selected */
    get finding() {
        const { range, incident, type } = this.state;
        const selected = incident ? [] : this.findings.filter(finding => findingState(finding).range === range);
        return selected.find(({ view }) => view.type === type) || selected[0];
    }

    /** @returns {Range | null} what the timeline shows */
    get span() {
        const extent = extentOf(this.timeline);
        return extent && spanRange(this.state.span, extent);
    }

    /** @returns {Range | null} the open incident's time, or else the range */
    get selection() {
        const { timeline, incident, state } = this;
        const mark = timeline && timeline.incidents.find(({ name }) => name === state.incident);
        if (!mark)
            return parseRange(state.range);
        const seconds = incident && incident.trigger ? incident.trigger.capture_seconds : 0;
        return { since: mark.time, until: mark.time + (Math.ceil(seconds) + 1) * SECOND };
    }

    /**
     * @param {State} given
     * @returns {State} with as little left open as the replies so far allow
     */
    complete(given) {
        const state = { ...given, ...corrections(given), target: given.target || this.site.targets[0] || "" };
        const timeline = state.target === this.state.target && this.timeline;
        return timeline ? { ...state, ...completions(state, timeline) } : state;
    }

    /**
     * Takes one step, which Back undoes.
     * @param {Partial<State>} changes
     * @param {object} [gesture]
     */
    go(changes, gesture) {
        this.address.go(this.complete({ ...this.state, ...changes }), gesture);
    }

    /** Asks for whatever the state needs and the page lacks, and shows what there is. */
    sync() {
        const { replies } = this;
        replies.need("targets", "api/targets", "");
        // The timeline of another target must be gone before it can complete anything.
        replies.need("timeline", this.state.target && timelinePath(this.state), this.state.target);
        if (this.state !== this.completed)
            this.address.amend(this.complete(this.state));
        const { state, span } = this;
        const { target, tab, incident, range, heat } = state;
        this.completed = this.timeline && range ? state : null;

        const wantsStacks = this.timeline && (range || incident) && tab !== "snapshot";
        const hasWindows = span && this.timeline && this.timeline.extent;
        replies.need("timeline", target && timelinePath(state), target);
        replies.need("seconds", span && hasWindows ? secondsPath(state, span) : "", `${target} ${heat}`);
        replies.need("findings", span && hasWindows ? findingsPath(state, span) : "", target);
        replies.need("health", target && targetPath(target, "health"), target);
        replies.need("profile", wantsStacks ? profilePath(state) : "", target);
        replies.need("incident", target && incident && targetPath(target, "incident", { incident }), target + incident);
        replies.need("snapshot", target && tab === "snapshot" ? targetPath(target, "snapshot") : "", target);
        this.show();
    }

    /** @param {boolean} thorough whether to look for new windows and targets too */
    poll(thorough) {
        if (document.hidden)
            return;
        for (const subject of this.replies.slots.keys()) {
            const failure = this.replies.failure(subject);
            const changes = subject === "targets" || subject === "timeline";
            if (subject === "health" || (failure && failure.passing) || (changes && (thorough || !this.span)))
                this.replies.refresh(subject);
        }
    }

    /** @param {...import("./replies.js").Subject} subjects by default, all */
    askAgain(...subjects) {
        for (const subject of subjects.length > 0 ? subjects : this.replies.slots.keys())
            this.replies.renew(subject);
        this.show();
    }

    /**
     * Keeps the time and the way of looking, and drops what named the old target's threads and frames.
     * @param {string} target
     */
    openTarget(target) {
        this.go({ ...NO_FILTERS, target, range: rangeText(this.selection), incident: "", zoom: "", search: "" });
    }

    /** @returns {Partial<State>} for going to another time: drops what the selected finding set, not the reader */
    withoutFinding() {
        const { finding, state } = this;
        const set = finding ? findingState(finding) : {};
        const keys = /** @type {const} */ (["focus", "search", "baseline"]).filter(key => set[key] === state[key]);
        const wasCompared = state.baseline && keys.includes("baseline");
        return { ...Object.fromEntries(keys.map(key => [key, ""])), ...wasCompared && { dragging: "" } };
    }

    /** @param {string} incident */
    openIncident(incident) {
        this.go({ ...this.withoutFinding(), incident, tab: "incident", moment: PLAIN_STATE.moment, zoom: "" });
    }

    /** @returns {string} the present tab, if it shows the selection */
    stacksTab() {
        return this.state.tab === "top" ? "top" : "flame";
    }

    /**
     * @param {Range} range
     * @param {{exact: boolean, other: boolean}} how `other` sets the range that a drag does not usually set
     */
    chooseRange(range, { exact, other }) {
        const tab = this.stacksTab();
        if ((this.state.dragging === "baseline") !== other) {
            this.go({ tab, baseline: rangeText(range), exact: exact || this.state.exact });
            return;
        }
        const state = { ...this.state, ...this.withoutFinding(), tab, incident: "" };
        this.go({ ...state, range: rangeText(range), exact: exact || (state.exact && !!state.baseline) });
    }

    /** @param {number} direction 1 or -1 */
    moveSelection(direction) {
        const { selection, state } = this;
        const extent = extentOf(this.timeline);
        if (!selection || !extent)
            return;
        const shift = direction * (selection.until - selection.since);
        const range = { since: selection.since + shift, until: selection.until + shift };
        if (direction > 0 ? range.since >= extent.until : range.until <= extent.since)
            return;
        const span = spanShowing(state.span, range, extent);
        this.go({ tab: this.stacksTab(), range: rangeText(range), incident: "", span });
    }

    /** @param {string} name in SPANS */
    chooseSpan(name) {
        const extent = extentOf(this.timeline);
        if (extent)
            this.go({ span: spanShowing(name, this.selection, extent) });
    }

    /** Spreads the selection over the timeline, or if it is already, closes in on its middle. */
    zoomIn() {
        const { selection, span } = this;
        if (!selection || !span)
            return;
        const length = span.until - span.since;
        const isSpread = selection.since <= span.since && selection.until >= span.until;
        const closer = Math.ceil(length / ZOOM_FACTOR / SECOND) * SECOND;
        this.go({ span: rangeText(isSpread ? rangeAround(span, closer, span) : selection) });
    }

    zoomOut() {
        const { span } = this;
        const extent = extentOf(this.timeline);
        if (!span || !extent)
            return;
        const length = ZOOM_FACTOR * (span.until - span.since);
        const isAll = length >= extent.until - extent.since;
        this.go({ span: isAll ? "All" : rangeText(rangeAround(span, length, extent)) });
    }

    async showLatest() {
        const { state } = this;
        const others = { ...this.withoutFinding(), tab: this.stacksTab(), exact: false, incident: "" };
        const renewed = this.replies.renew("timeline");
        this.askAgain("health", "findings");
        await renewed;
        const timeline = this.replies.good("timeline");
        if (this.state !== state || !timeline || !timeline.extent)
            return;
        const span = parseRange(state.span) ? "All" : state.span;
        this.go({ ...others, range: rangeText(newest(timeline.extent)), span });
    }

    /** @param {string} format */
    async download(format) {
        this.downloads.pending++;
        this.dismissDownloadFailure();
        this.downloads.failure = await download(downloadPath(this.state, format));
        this.downloads.pending--;
        this.show();
    }

    dismissDownloadFailure() {
        this.downloads.failure = "";
        this.show();
    }
}
