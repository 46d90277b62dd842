// The per-sample values of a cohort. `run.samples` has the names, in the order of the VCF's columns.
const isCohort = run.samples.length > 0;
const isCarrier = (values) => /[1-9]/.test(values?.gt ?? "");

// A map from sample index to values, in ascending order of index.
function parseSampleValues(call) {
  const entries = (call.samples ? call.samples.split("\t") : []).map((entry) => {
    const [index, gt, ...numbers] = entry.split(":");
    const [qual, dv, dr, gq] = numbers.map((text) => (text === "" ? null : Number(text)));
    return [Number(index), { gt, qual, dv, dr, gq }];
  });
  return new Map(entries.sort(([a], [b]) => a - b));
}

function listCarrierNames(call) {
  const names = [...parseSampleValues(call)].filter(([, values]) => isCarrier(values)).map(([index]) => run.samples[index]);
  return names.length < call.carrierCount ? [...names, `${formatInteger(call.carrierCount - names.length)} more`] : names;
}

const SAMPLE_CELL_HINT = `GT, ${run.hasGq ? "GQ, " : ""}QUAL, DV:DR`;
const formatSampleCell = ({ gt, gq, qual, dv, dr }) => `${gt}, ${run.hasGq ? `${gq ?? "."}, ` : ""}${qual}, ${dv}:${dr}`;

function renderSampleTable(call) {
  const valuesByIndex = parseSampleValues(call);
  const fields = Object.entries({ Genotype: "gt", ...(run.hasGq && { GQ: "gq" }), QUAL: "qual", DV: "dv", DR: "dr" });
  const rows = (call.isTruncated ? [...valuesByIndex.keys()] : [...run.samples.keys()]).map((index) => {
    const values = valuesByIndex.get(index);
    const cells = fields.map(([, field]) => createHtml("td", { class: "number" }, values?.[field] ?? "."));
    return createHtml("tr", isCarrier(values) ? { class: "carrier" } : {}, createHtml("td", {}, run.samples[index]), cells);
  });
  const headings = [createHtml("th", {}, "Sample"), fields.map(([name]) => createHtml("th", { class: "number" }, name))];
  const table = createHtml("table", {}, createHtml("thead", {}, createHtml("tr", {}, headings)), createHtml("tbody", {}, rows));
  const note = `The ${formatInteger(rows.length)} of ${formatCount(run.samples.length, "sample")} with the highest QUAL:`;
  return [call.isTruncated && createHtml("p", { class: "note" }, note), createHtml("div", { class: "samples scrollable" }, table)];
}

