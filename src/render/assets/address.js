// The one place where a page keeps its view: its address. So a link shows the same, and Back undoes
// one step.

/** @template {Record<string, string | boolean>} State */
export class Address {
    /**
     * @param {State} defaults what the address leaves out
     * @param {() => void} onChange called after `go`, Back, Forward or an edit of the address
     */
    constructor(defaults, onChange) {
        this.defaults = defaults;
        this.onChange = onChange;
        /** Replaced whole, never changed. */
        this.state = this.read();
        /** @type {object | undefined} */
        this.gesture = undefined;
        window.addEventListener("popstate", () => {
            this.state = this.read();
            this.gesture = undefined;
            onChange();
        });
    }

    /** @returns {State} */
    read() {
        const given = new URLSearchParams(location.hash.slice(1));
        const entries = Object.entries(this.defaults).map(([name, fallback]) => {
            const value = given.get(name);
            return [name, value === null ? fallback : typeof fallback === "boolean" ? value === "true" : value];
        });
        return Object.fromEntries(entries);
    }

    /**
     * @param {Partial<State>} changes
     * @param {boolean} isStep
     * @returns {boolean} whether they change anything
     */
    write(changes, isStep) {
        if (Object.entries(changes).every(([name, value]) => value === this.state[name]))
            return false;
        this.state = { ...this.state, ...changes };
        const chosen = Object.entries(this.state).filter(([name, value]) => value !== this.defaults[name]);
        const fragment = `#${new URLSearchParams(chosen.map(([name, value]) => [name, String(value)]))}`;
        history[isStep ? "pushState" : "replaceState"](null, "", fragment);
        return true;
    }

    /**
     * Takes a step.
     * @param {Partial<State>} changes
     * @param {object} [gesture] changes in a row with the same one, as in typing a word, are one step
     */
    go(changes, gesture) {
        if (!this.write(changes, !gesture || gesture !== this.gesture))
            return;
        this.gesture = gesture;
        this.onChange();
    }

    /**
     * Fills in what the address had left open, which is no step.
     * @param {Partial<State>} changes
     */
    amend(changes) {
        this.write(changes, false);
    }
}
