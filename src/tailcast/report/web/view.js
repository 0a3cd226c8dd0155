// What a section's script sees: one subject, at the controls' settings.

export class View {
  constructor(page, subject, section = null) {
    const { state, data, colours } = page;
    Object.assign(this, { page, subject, section, colours, picks: [] });
    this.region = state.choice("region", subject.regions, subject.start.region);
    this.askedLead = state.choice("lead", subject.leads, subject.leads[subject.start.lead].id);
    this.eventIndex = state.choice("event", subject.events, subject.start.event);
    this.event = subject.events[this.eventIndex]?.id ?? "";
    this.content = section && subject.sections[section.name];
    this.data = this.content?.data;
    this.lead = this.content?.leads[this.askedLead] ?? this.askedLead;
    this.everyModel = subject.models.map((name, index) => {
      const style = colours.styleOf(data.models.indexOf(name));
      return { name, index, members: subject.members[index], ...style };
    });
    this.models = this.everyModel.filter(({ name }) => !state.hidden(name));
  }

  /** The heading, then the sentences. */
  get finding() {
    return this.content.findings[this.section.follows.map((control) => this[control]).join("|")];
  }

  /** The finding, less what the page's verdict has just said. */
  get unsaid() {
    const said = Object.values(this.page.subject.sections.verdict?.findings ?? {}).flat();
    const [first, ...rest] = this.finding.filter(
      (text) => !said.includes(text) && !said.includes(text.slice(0, -1)),
    );
    return first ? [first.replace(/\.$/, ""), ...rest] : this.finding;
  }

  /** What the figure is about, in words; by default, the controls that the section follows. */
  context(follows = this.section.follows) {
    const { subject } = this;
    const parts = [subject.simulated ? `${subject.title} (simulated)` : subject.title];
    if (follows.includes("region") && subject.regions.length > 1) {
      parts.push(subject.regions[this.region].title);
    }
    if (follows.includes("lead") && subject.leads.length > 1) parts.push(this.leadText(this.lead));
    if (follows.includes("event") && this.event) parts.push(subject.events[this.eventIndex].title);
    return parts.join(" · ");
  }

  leadText(lead) {
    const { id, title } = this.subject.leads[lead];
    if (this.subject.leads.length === 2) return `${this.subject.leads[0].title} ahead`;
    if (id === "all") return title.toLowerCase();
    const moved = lead !== this.askedLead && this.subject.leads[this.askedLead].id !== "all";
    return `${title} ahead${moved ? " (the nearest kept)" : ""}`;
  }

  /** Offer a choice above the figure, and return the chosen option. */
  pick(name, label, options, usual) {
    const key = `${this.section.name}.${name}`;
    const chosen = options[this.page.state.choice(key, options, usual)];
    if (options.length > 1) this.picks.push({ key, label, options, chosen: chosen.id });
    return chosen;
  }

  /** A score's `y`, `low` and `high`; lists along the leads if `lead` is null. */
  score(metric, event, model, lead = this.lead) {
    const scores = this.subject.scores[metric];
    const position = scores?.events.indexOf(event) ?? -1;
    const absent = lead === null ? this.subject.leads.map(() => Number.NaN) : Number.NaN;
    const [y, low, high] = [0, 1, 2].map((part) =>
      position < 0 ? absent : scores.at.at(part, position, model.index, this.region, lead),
    );
    return { y, low, high };
  }

  /** A series of one score over several events or bins. */
  across(metric, events, model, lead = this.lead) {
    const scores = events.map((event) => this.score(metric, event, model, lead));
    const [y, low, high] = ["y", "low", "high"].map((part) => scores.map((own) => own[part]));
    return { model, y, low, high };
  }

  /** A series of one of the section's curves. */
  curveOf(name, model) {
    const { at, leads, x } = this.data[name];
    const event = at.shape[1] > 1 ? this.eventIndex : 0;
    const place = [event, model.index, this.region, leads.indexOf(this.lead)];
    const part = (i) => (i < at.shape[0] ? at.at(i, ...place) : undefined);
    return { model, x, y: part(0), low: part(1), high: part(2) };
  }

  /** One score of each model, for a panel of dots. */
  dots(metric, event, models = this.models) {
    return models.map((model) => ({ model, ...this.score(metric, event, model) }));
  }

  /** The truth, in the form of a model, for drawing. */
  get truth() {
    return { name: "Truth", colour: this.colours.ink, symbol: "circle", glyph: "━" };
  }

  /** A panel of one score by lead; where there is only one lead, by model. */
  byLead(metric, event, y, models = this.models) {
    const { leads } = this.subject;
    if (leads.length <= 2) return { dots: this.dots(metric, event, models), x: y };
    const x = leads.slice(0, -1).map(({ id }) => Number(id));
    const series = models.map((model) => {
      const { y, low, high } = this.score(metric, event, model, null);
      return { model, x, y: y.slice(0, -1), low, high };
    });
    return { series, y, x: { title: "Lead (hours)", hours: x } };
  }
}
