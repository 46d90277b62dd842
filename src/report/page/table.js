// The table of all SVs. Only a page of rows is in the DOM, so its cost does not grow with the number of calls.
const PAGE_ROW_COUNT = 100;
// A larger cohort has a column of carrier names instead of one column per sample.
const MAX_SAMPLE_COLUMNS = 24;
const CONTROL_IDS = ["search", "type", "filter"];
const collator = new Intl.Collator("en", { numeric: true });

// Each column has `getSortKey(call)`, which is null for an empty cell, and `render(call, index, sampleValues)`.
function defineColumns() {
  const contigRanks = new Map([...new Set(calls.map((call) => call.chrom))].sort(collator.compare).map((name, rank) => [name, rank]));
  const defineField = (name, field, options = {}) => ({
    name,
    isEmpty: calls.every((call) => (call[field] ?? null) === null),
    getSortKey: (call) => call[field] ?? null,
    render: (call) => call[field],
    ...options,
  });
  const defineNumber = (name, field, options = {}) => defineField(name, field, { isNumeric: true, ...options });
  const byPosition = { getSortKey: (call) => [contigRanks.get(call.chrom), call.pos] };
  const sampleColumns = run.samples.map((name, sampleIndex) => ({
    name,
    hint: SAMPLE_CELL_HINT,
    getSortKey: (call) => parseSampleValues(call).get(sampleIndex)?.qual ?? null,
    render(call, index, sampleValues) {
      const values = sampleValues.get(sampleIndex);
      if (!values) return call.isTruncated ? "…" : ".";
      return createHtml("span", isCarrier(values) ? { class: "carrier" } : {}, formatSampleCell(values));
    },
  }));
  const carrierColumn = defineField("Carrier names", "carrierCount", { render: (call) => listCarrierNames(call).join(", ") });
  return [
    defineField("ID", "id", { render: (call, index) => createRecordLink(index) }),
    defineNumber("ALT", "alt"),
    defineField("Contig", "chrom", byPosition),
    defineNumber("Position", "pos", { ...byPosition, render: (call) => formatInteger(call.pos) }),
    defineField("Type", "type"),
    defineNumber("Size", "size"),
    defineNumber("QUAL", "qual"),
    defineField("FILTER", "filter"),
    defineNumber("DV", "dv"),
    defineNumber("DR", "dr"),
    defineField("Genotype", "gt"),
    defineNumber("GQ", "gq"),
    defineNumber("VAF", "vaf"),
    defineField("Origin", "origin"),
    defineNumber("Carriers", "carrierCount"),
    ...(run.samples.length > MAX_SAMPLE_COLUMNS ? [carrierColumn] : sampleColumns),
    defineField("Replaced by", "representative", {
      getSortKey: (call) => calls[call.representative]?.id ?? null,
      render: (call) => call.representative !== undefined && createRecordLink(call.representative),
    }),
    defineField("Mate", "mate", { render: (call) => call.mate && formatPosition(...call.mate) }),
    defineField("Unscored", "unscored"),
  ].filter((column) => !column.isEmpty || column.name === "ID");
}

function compareKeys(a, b) {
  if (Array.isArray(a)) return compareKeys(a[0], b[0]) || compareKeys(a[1], b[1]);
  return typeof a === "number" ? a - b : collator.compare(a, b);
}

// Empty cells go last in both directions.
function sortCallIndices(column, sign) {
  const keys = calls.map(column.getSortKey);
  return [...calls.keys()].sort((a, b) =>
    keys[a] === null || keys[b] === null ? (keys[a] === null) - (keys[b] === null) : sign * compareKeys(keys[a], keys[b]));
}

// The controls are restored from the history entry rather than by the browser, which would not update the table.
function saveControls() {
  history.replaceState(Object.fromEntries(CONTROL_IDS.map((id) => [id, getElement(id).value])), "");
}

function renderTable() {
  const [columns, body] = [defineColumns(), createHtml("tbody", {})];
  const getAlignment = (column) => (column.isNumeric ? { class: "number" } : {});
  let [sortedIndices, matchingIndices] = [[...calls.keys()], []];

  const createRow = (index) => {
    const sampleValues = run.samples.length <= MAX_SAMPLE_COLUMNS && parseSampleValues(calls[index]);
    const cells = columns.map((column) => createHtml("td", getAlignment(column), column.render(calls[index], index, sampleValues)));
    for (const cell of cells) cell.title = cell.textContent;
    return createHtml("tr", {}, cells);
  };
  const appendRows = (count) => {
    body.append(...matchingIndices.slice(body.rows.length, body.rows.length + count).map(createRow));
    getElement("matches").textContent = `showing ${formatInteger(body.rows.length)} of ${formatInteger(matchingIndices.length)}`;
    getElement("more").hidden = body.rows.length === matchingIndices.length;
  };
  const refreshRows = () => {
    const [query, type, filter] = CONTROL_IDS.map((id) => getElement(id).value);
    const matchesQuery = parseQuery(query);
    matchingIndices = sortedIndices.filter((index) =>
      (!type || calls[index].type === type) && (!filter || listFilterNames(calls[index]).includes(filter)) && matchesQuery(index));
    body.replaceChildren();
    appendRows(PAGE_ROW_COUNT);
  };
  const headings = columns.map((column) => {
    const button = createHtml("button", { type: "button" }, column.name);
    const heading = createHtml("th", getAlignment(column), button, column.hint && createHtml("small", {}, column.hint));
    heading.addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      sortedIndices = sortCallIndices(column, sign);
      refreshRows();
    });
    return heading;
  });
  getElement("table").append(createHtml("thead", {}, createHtml("tr", {}, headings)), body);

  const createOption = (value) => createHtml("option", { value }, value);
  populateElement(getElement("type"), {}, svTypes.map(createOption));
  populateElement(getElement("filter"), {}, [...new Set([...statuses, ...calls.flatMap(listFilterNames)])].map(createOption));
  for (const id of CONTROL_IDS) {
    getElement(id).value = history.state?.[id] ?? "";
    getElement(id).addEventListener("input", () => {
      refreshRows();
      saveControls();
    });
  }
  addEventListener("hashchange", saveControls);
  getElement("more").addEventListener("click", () => appendRows(5 * PAGE_ROW_COUNT));
  body.addEventListener("click", ({ target }) => {
    if (!target.closest("a") && getSelection().isCollapsed) target.closest("tr")?.querySelector("a").click();
  });
  refreshRows();
}

