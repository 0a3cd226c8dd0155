// The controls' settings live in the URL's fragment, so that a view can be bookmarked or sent.

export class State {
  constructor(start, onchange) {
    this.onchange = onchange;
    this.settings = new URLSearchParams(location.hash.slice(1) || start);
    addEventListener("hashchange", () => {
      this.settings = new URLSearchParams(location.hash.slice(1));
      onchange();
    });
  }

  /** The position of the chosen option; that of `usual` if none or an unknown one is chosen. */
  choice(key, options, usual) {
    const find = (id) => options.findIndex((option) => option.id === id);
    const chosen = find(this.settings.get(key));
    return chosen >= 0 ? chosen : Math.max(find(usual), 0);
  }

  hidden(model) {
    return this.settings.getAll("hide").includes(model);
  }

  set(key, value) {
    this.settings.set(key, value);
    this.changed();
  }

  toggle(model) {
    if (this.hidden(model)) this.settings.delete("hide", model);
    else this.settings.append("hide", model);
    this.changed();
  }

  changed() {
    // A notebook's frame has no address of its own.
    if (location.protocol !== "about:") history.replaceState(null, "", `#${this.settings}`);
    this.onchange();
  }
}
