// One record's evidence: why it has its status, its figure, and the command that plots it.
const UNSCORED_EXPLANATIONS = new Map([
  ["NoReads", "no read is aligned near its breakpoints"],
  ["NoInformativeReads", "too few reads could show it or contradict it"],
  ["NoContig", "its contig is not in the alignments"],
  ["NoSize", "the record gives no length"],
  ["Unsupported", "the model does not support its type or size"],
]);
const decodedBlocks = new Map();

async function decodeBlock(encoded) {
  const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function loadFigure(callIndex) {
  const { block } = calls[callIndex];
  if (block === undefined) return null;
  if (!decodedBlocks.has(block)) decodedBlocks.set(block, decodeBlock(blocks[block]));
  return (await decodedBlocks.get(block)).find((figure) => figure.calls[0][0] === callIndex);
}

function describeValues({ gt, gq, qual, dv, dr, vaf, depthRatio, origin }) {
  const parts = [gt && `genotype ${gt}`, (gq ?? null) !== null && `GQ ${gq}`, `QUAL ${qual}`, `${dv} supporting`, `${dr} contradicting`];
  parts.push(vaf !== undefined && `allele fraction ${vaf}`, depthRatio !== undefined && `depth ratio ${depthRatio}`, origin);
  return parts.filter(Boolean).join(", ");
}

function explainStatus(call) {
  const threshold = run.minQual === null ? "the run's threshold" : `the threshold of ${run.minQual}`;
  switch (call.status) {
    case "PASS":
      return `PASS: QUAL ${call.qual} meets ${threshold}.`;
    case "LowScore":
      return `LowScore: QUAL ${call.qual} is below ${threshold}.`;
    case "FewCallers":
      return "FewCallers: fewer callers than --min-callers report this translocation.";
    case "Failed by caller":
      return `QUAL ${call.qual} meets ${threshold}, but the record fails its caller's FILTER ${call.filter}.`;
    case "Redundant": {
      const representative = calls[call.representative];
      if (!representative) return "Redundant: another record represents this allele, but it is not in this file or does not pass.";
      const location = formatPosition(representative.chrom, representative.pos);
      return ["Redundant: ", createRecordLink(call.representative), ` (${describeSv(representative)} at ${location}) represents this allele.`];
    }
    default: {
      const explanation = UNSCORED_EXPLANATIONS.get(call.unscored);
      return `Unscored${call.unscored ? ` (${call.unscored})` : ""}${explanation ? `: ${explanation}` : ""}. It keeps FILTER ${call.filter}.`;
    }
  }
}

function formatPlotCommand({ id, chrom, pos }) {
  const quoteArgument = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
  // --id splits its value at commas.
  const selection = id === "." || id.includes(",") ? `--region=${chrom}:${Math.max(pos, 1)}-${Math.max(pos, 1)}` : `--id=${id}`;
  return ["svpipe", "report", ...run.alignmentArguments, selection, "-o", "record.html", run.inputArgument].map(quoteArgument).join(" ");
}

async function renderRecord(callIndex) {
  const [call, figure] = [calls[callIndex], await loadFigure(callIndex)];
  const altNote = call.alt && ` This is ALT ${call.alt}; QUAL and FILTER belong to the whole record.`;
  const summary = isCohort ? `${formatCount(call.carrierCount, "carrier")}; in all samples, ` : "Evidence: ";
  return createHtml("article", {},
    createHtml("h3", {}, `${call.id}: ${describeSv(call)} at ${formatPosition(call.chrom, call.pos)}`),
    createHtml("p", { class: "status" }, explainStatus(call), altNote),
    call.qual !== null && createHtml("p", { class: "summary" }, `${summary}${describeValues(call)}.`),
    isCohort && renderSampleTable(call),
    figure && renderPlot(figure),
    createHtml("p", { class: "note" }, figure ? "To plot it on a page of its own:" : "This page has no figure of it. To plot it:"),
    createHtml("code", {}, formatPlotCommand(call)));
}

async function renderSelectedRecords() {
  for (const legend of document.querySelectorAll(".legend")) legend.append(...createLegendKeys());
  if (run.selected.length === 0) getElement("figures").append("No calls are selected. Select some with --id, --region or --nearest.");
  for (const callIndex of run.selected) getElement("figures").append(await renderRecord(callIndex));
}

// The URL's fragment names the open record, so it can be shared and the back button works.
async function showLinkedRecord() {
  const [dialog, { hash }] = [getElement("record"), location];
  const callIndex = Number(/^#record-(\d+)$/.exec(hash)?.[1]);
  if (!calls[callIndex]) return dialog.close();
  const article = await renderRecord(callIndex);
  if (location.hash !== hash) return;
  getElement("record-content").replaceChildren(article);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function enableRecordLinks() {
  addEventListener("hashchange", showLinkedRecord);
  getElement("record").addEventListener("close", () => {
    if (location.hash.startsWith("#record-")) history.replaceState(history.state, "", location.href.split("#")[0]);
  });
  showLinkedRecord();
}

