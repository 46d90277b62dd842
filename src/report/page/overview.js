// The run's description, the totals and the histogram of QUAL.
const MAX_QUAL = 60;
const statuses = [...STATUS_COLORS.keys()].filter((status) => calls.some((call) => call.status === status));
const svTypes = [...new Set(calls.map((call) => call.type))].sort();

function renderAbout() {
  const parts = [`${formatCount(calls.length, "SV")} in ${run.input}`, run.model && `model: ${run.model}`, run.command];
  getElement("about").append(parts.filter(Boolean).join(" · "));
  document.title = `svpipe report: ${run.input}`;
}

function renderTotals() {
  const createRow = (tag, name, cells) =>
    createHtml("tr", {}, createHtml("th", {}, name), cells.map((cell) => createHtml(tag, { class: "number" }, cell)));
  const createCountRow = (name, subset) => {
    const counts = statuses.map((status) => subset.filter((call) => call.status === status).length);
    return createRow("td", name, [...counts, subset.length].map(formatInteger));
  };
  const rows = svTypes.map((type) => createCountRow(type, calls.filter((call) => call.type === type)));
  getElement("totals").append(createRow("th", "Type", [...statuses, "All"]), ...rows, createCountRow("All", calls));
}

function renderHistogram() {
  const [baseline, maxHeight] = [150, 140];
  const getX = (qual) => `${(100 * qual) / (MAX_QUAL + 1)}%`;
  const bins = Array.from({ length: MAX_QUAL + 1 }, () => new Map(statuses.map((status) => [status, 0])));
  for (const { qual, status } of calls.filter((call) => call.qual !== null)) {
    const bin = bins[Math.min(Math.max(Math.floor(qual), 0), MAX_QUAL)];
    bin.set(status, bin.get(status) + 1);
  }
  const maxCount = Math.max(1, ...bins.map((bin) => sumValues([...bin.values()])));
  const bars = bins.map((bin, qual) => {
    let y = baseline;
    return [...bin].filter(([, count]) => count > 0).map(([status, count]) => {
      const height = (count / maxCount) * maxHeight;
      y -= height;
      const attributes = { x: getX(qual), y, width: getX(0.85), height, fill: STATUS_COLORS.get(status) };
      return createSvg("rect", attributes, createSvg("title", {}, `QUAL ${qual}: ${formatInteger(count)} ${status}`));
    });
  });
  const createLine = (attributes) => createSvg("line", { y1: baseline - maxHeight, y2: baseline, stroke: AXIS_COLOR, ...attributes });
  const threshold = run.minQual !== null && run.minQual <= MAX_QUAL && [
    createLine({ x1: getX(run.minQual), x2: getX(run.minQual), y1: 0, stroke: TEXT_COLOR, "stroke-dasharray": "3 3" }),
    createSvg("text", { x: getX(run.minQual), y: -4, "text-anchor": "middle" }, `threshold ${run.minQual}`),
  ];
  const labels = [
    [0, 10, 20, 30, 40, 50, 60].map((qual) => createSvg("text", { x: getX(qual), y: baseline + 15 }, qual)),
    [0, maxCount].map((count) =>
      createSvg("text", { x: -5, y: baseline - (count / maxCount) * maxHeight + 4, "text-anchor": "end" }, formatInteger(count))),
  ];
  const axes = [createLine({}), createLine({ x2: "100%", y1: baseline })];
  const chart = createSvg("svg", { height: 170, role: "img", "aria-label": "SVs by QUAL" }, bars, axes, threshold, labels);
  const keys = statuses.filter((status) => status !== "Unscored").map((status) => createLegendKey(status, createSwatch(STATUS_COLORS.get(status))));
  getElement("histogram").append(chart, createHtml("div", { class: "keys" }, keys));
}

