// The plot of one call: its competitors, then each sample's depth and reads. Horizontal coordinates are percentages
// and labels are HTML, so the plot fits any width without scaling its text.

// Blue against orange, for colour vision deficiency. The second colour is for a segment on the other strand.
const SUPPORT_COLORS = {
  alt: ["#56a3dc", "#0b5c9c"],
  clipped: ["#56a3dc", "#0b5c9c"],
  nonAlt: ["#f3b94d", "#b07500"],
  uninformative: ["#d5dade", "#8a949c"],
};
const ORIENTATION_LABELS = {
  FR: "→ ← pairs (FR)",
  RF: "← → pairs (RF)",
  FF: "→ → pairs (FF)",
  RR: "← ← pairs (RR)",
  otherContig: "Mate on another contig",
  mateUnmapped: "Mate unmapped",
};
const [INSERTION_COLOR, CLIP_COLOR] = ["#3b0f70", "#b3124f"];
const [LANE_HEIGHT, READ_HEIGHT, DEPTH_HEIGHT, PANEL_GAP_PERCENT] = [8, 6, 36, 2];
// Shorter clips of long reads are adapters.
const MIN_CLIP_LENGTHS = { short: 8, long: 20 };

const formatPercent = (value) => `${value.toFixed(3)}%`;
const createTooltip = (text) => createSvg("title", {}, text);
// Shapes in pixels around the point (x percent, y).
const createAnchored = (x, y, ...shapes) => createSvg("svg", { x: formatPercent(x), y }, shapes);
const createHorizontalLine = (from, to, y, stroke, width = 1) =>
  createSvg("line", { x1: formatPercent(from), x2: formatPercent(to), y1: y, y2: y, stroke, "stroke-width": width });
const createInsertionMark = (width) =>
  createSvg("rect", { x: -width / 2, y: -1, width, height: LANE_HEIGHT, fill: INSERTION_COLOR });
const createClipMark = () =>
  createSvg("circle", { cy: READ_HEIGHT / 2, r: 2.75, fill: "#fff", stroke: CLIP_COLOR, "stroke-width": 1.5 });
const createArrowhead = (reverse, fill) =>
  createSvg("path", { d: `M0 0L${reverse ? -4 : 4} ${READ_HEIGHT / 2}L0 ${READ_HEIGHT}Z`, fill });

function createLegendKeys() {
  const pairShape = [createHorizontalLine(0, 100, 6, AXIS_COLOR), [0, 12].map((x) => createSvg("rect", { x, y: 3, width: 4, height: 6, fill: AXIS_COLOR }))];
  return [
    createLegendKey("Supports", createSwatch(SUPPORT_COLORS.alt[0])),
    createLegendKey("Contradicts", createSwatch(SUPPORT_COLORS.nonAlt[0])),
    createLegendKey("Uninformative", createSwatch(SUPPORT_COLORS.uninformative[0])),
    createLegendKey("Darker: other strand", createSwatch(SUPPORT_COLORS.alt[1])),
    createLegendKey("Deletion", createHorizontalLine(0, 100, 6, TEXT_COLOR, 2)),
    createLegendKey("Insertion", createAnchored(50, 3, createInsertionMark(5))),
    createLegendKey("Clip", createAnchored(50, 3, createClipMark())),
    createLegendKey("Mates or split read", pairShape),
  ];
}

// Adds to each panel its left edge and width, and `getX`, which clamps an offset to the panel.
function positionPanels(panels) {
  const width = (100 - PANEL_GAP_PERCENT * (panels.length - 1)) / panels.length;
  return panels.map(({ contig, name, start, end }, index) => {
    const left = index * (width + PANEL_GAP_PERCENT);
    return {
      contig, name, start, end, left, width,
      getX: (offset) => left + ((Math.min(Math.max(offset, start), end) - start) / (end - start)) * width,
      overlaps: (otherContig, from, to = from) => otherContig === contig && from <= end && to >= start,
    };
  });
}

function createBox(panel, start, end, attributes, ...children) {
  const x = panel.getX(start);
  return createSvg("rect", { x: formatPercent(x), width: formatPercent(panel.getX(end) - x), ...attributes }, children);
}

function createAxis(panels) {
  const regions = panels.map(({ name, start, end }) => createHtml("span", {}, `${formatPosition(name, start + 1)}-${formatInteger(end)}`));
  const shapes = panels.map(({ start, end, left, width, getX }) => {
    const minStep = ((end - start) * panels.length) / 4;
    const magnitude = 10 ** Math.max(0, Math.floor(Math.log10(minStep)));
    const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((candidate) => candidate >= minStep);
    const offsets = Array.from({ length: 5 }, (_, index) => (Math.ceil(start / step) + index) * step);
    // A label needs 11% of the width on each side at 420 px.
    const ticks = offsets.filter((offset) => getX(offset) >= left + 11 && getX(offset) <= left + width - 11).map((offset) =>
      createAnchored(getX(offset), 12, createSvg("text", { "text-anchor": "middle" }, formatInteger(offset)), createSvg("path", { d: "M0 3v5", stroke: AXIS_COLOR })));
    return [ticks, createHorizontalLine(left, left + width, 20, AXIS_COLOR)];
  });
  const axis = createHtml("div", { class: "axis" }, createHtml("div", { class: "regions" }, regions), createSvg("svg", { height: 22 }, shapes));
  return createHtml("div", { class: "track" }, createHtml("div", {}), axis);
}

function drawCall(panels, call, [first, last]) {
  const spans = call.mate ? [[...first, first[1]], [...last, last[1]]] : [[...first, last[1]]];
  const color = STATUS_COLORS.get(call.status);
  // A marker at each end keeps an insertion or a breakend visible.
  const createMarker = (x) => createAnchored(x, 3, createSvg("rect", { x: -2.5, width: 5, height: 11, fill: color }));
  return panels.map((panel) =>
    spans.filter((span) => panel.overlaps(...span)).map(([contig, start, end]) => [
      createBox(panel, start, end, { y: 3, height: 11, fill: color }),
      [start, end].filter((offset) => panel.overlaps(contig, offset)).map((offset) => createMarker(panel.getX(offset))),
    ]));
}

function drawSegment(panel, [contig, start, end, reverse, mapq, clips, indels], color, minClipLength) {
  const strand = `${reverse ? "reverse" : "forward"} strand`;
  const style = mapq === null ? { fill: color, "fill-opacity": 0.5 } : { fill: color };
  const tooltip = createTooltip(mapq === null ? `Mate, ${strand}; its end is estimated` : `MAPQ ${mapq}, ${strand}`);
  const createMark = (offset, ...shapes) => panel.overlaps(contig, offset) && createAnchored(panel.getX(offset), 0, shapes);
  const indelMarks = indels.filter(([from, to]) => panel.overlaps(contig, from, to)).map(([from, to, lengthChange]) => {
    const label = `${formatInteger(Math.abs(lengthChange))} bp ${lengthChange > 0 ? "inserted" : "deleted"}`;
    if (lengthChange > 0) return createMark(from, createTooltip(label), createInsertionMark(Math.min(2 + Math.log2(lengthChange / 12), 8)));
    const line = createHorizontalLine(panel.getX(from), panel.getX(to), READ_HEIGHT / 2, TEXT_COLOR, 2);
    return createSvg("g", {}, createTooltip(label), createBox(panel, from, to, { height: READ_HEIGHT, fill: "#fff" }), line);
  });
  const clipMarks = [start, end].map((offset, side) =>
    clips[side] >= minClipLength && createMark(offset, createTooltip(`${formatInteger(clips[side])} bp clipped`), createClipMark()));
  const box = createBox(panel, start, end, { class: "segment", height: READ_HEIGHT, ...style }, tooltip);
  return [box, createMark(reverse ? start : end, createArrowhead(reverse, color)), indelMarks, clipMarks];
}

function drawRead(panels, segments, colors, hasShortReads, y) {
  // A segment outside the panels extends the connector to the edge of the nearest panel on its contig.
  const extents = segments.flatMap(([contig, start, end]) => {
    const getDistance = (panel) => Math.max(panel.start - end, start - panel.end);
    const [panel] = panels.filter((other) => other.contig === contig).sort((a, b) => getDistance(a) - getDistance(b));
    return panel ? [panel.getX(start), panel.getX(end)] : [];
  });
  const connector = extents.length > 2 && createHorizontalLine(Math.min(...extents), Math.max(...extents), READ_HEIGHT / 2, AXIS_COLOR);
  // The mates of a pair normally face each other, so only the segments of a long read are compared.
  const [firstContig, , , firstReverse] = segments.find((segment) => panels.some((panel) => panel.overlaps(...segment)));
  const shapes = segments.map((segment) => {
    const isInverted = !hasShortReads && segment[0] === firstContig && segment[3] !== firstReverse;
    const minClipLength = MIN_CLIP_LENGTHS[hasShortReads ? "short" : "long"];
    return panels.filter((panel) => panel.overlaps(...segment)).map((panel) => drawSegment(panel, segment, colors[Number(isInverted)], minClipLength));
  });
  return createSvg("svg", { class: "read", y }, connector && populateElement(connector, { class: "connector" }, []), shapes);
}

function drawDepth(panels, depths) {
  const maxDepth = Math.max(1, ...depths.flat());
  return panels.map(({ left, width }, index) => {
    const d = `M0 ${maxDepth}${depths[index].map((depth) => `V${maxDepth - depth}h1`).join("")}V${maxDepth}Z`;
    const frame = { x: formatPercent(left), width: formatPercent(width), y: 2, height: DEPTH_HEIGHT - 4 };
    return createSvg("svg", { ...frame, viewBox: `0 0 ${depths[index].length} ${maxDepth}`, preserveAspectRatio: "none" }, createSvg("path", { d, fill: "#b4bcc3" }));
  });
}

function describeDepth(panels, depths, call, [[, start], [, end]]) {
  const points = panels.flatMap((panel, index) =>
    depths[index].map((depth, bin) => ({ depth, offset: panel.start + ((panel.end - panel.start) * (bin + 0.5)) / depths[index].length })));
  const { inside = [], outside = [] } = Object.groupBy(points, ({ offset }) => (start <= offset && offset < end ? "inside" : "outside"));
  const formatMean = (subset) => (sumValues(subset.map(({ depth }) => depth)) / subset.length).toFixed(1);
  const hasSpan = !call.mate && call.type !== "INS" && inside.length > 0 && outside.length > 0;
  const means = hasSpan ? `${formatMean(inside)} inside, ${formatMean(outside)} in the flanks` : `mean ${formatMean(points)}`;
  return `Depth: ${means}; maximum ${formatInteger(Math.max(...depths.flat()))}`;
}

function describeGroup({ support, haplotype, orientation, medianInsertSize, count, reads }, noun) {
  const parts = support === "clipped" ? ["Clipped at a breakpoint"] : [];
  if (haplotype) {
    const [rank, lengthChange] = haplotype;
    const change = `${lengthChange > 0 ? "+" : "−"}${formatInteger(Math.abs(lengthChange))} bp`;
    parts.push(`Haplotype ${rank + 1}: ${lengthChange === 0 ? "no change in length" : change}`);
  }
  if (orientation) parts.push(ORIENTATION_LABELS[orientation]);
  if (medianInsertSize !== null) parts.push(`median ${formatInteger(medianInsertSize)} bp apart`);
  const drawnNote = reads.length < count ? `, ${reads.length} drawn` : "";
  return `${parts.join(", ") || (noun === "read" ? "In no haplotype" : "Unpaired")} (${formatInteger(count)}${drawnNote})`;
}

function renderSamplePlot({ sample, hasShortReads, depths, clippedCount, groups, images }, figure, panels, createTrack) {
  const [[callIndex, breakpoints]] = figure.calls;
  const [call, name, noun] = [calls[callIndex], run.samples[sample], hasShortReads ? "fragment" : "read"];
  const values = isCohort ? parseSampleValues(call).get(sample) : call;
  const renderSupport = (label, supports, field) => {
    const members = groups.filter((group) => supports.includes(group.support));
    const count = sumValues(members.map((group) => group.count));
    if (count === 0 && !field) return null;
    const expected = values?.[field] ?? count;
    const mismatch = `The VCF has SVP_${field?.toUpperCase()}=${expected}. It was filtered with other alignments, options or records, or by another version.`;
    return [
      createTrack(`support ${field ?? ""}`, `${label}: ${formatCount(count, noun)}`, 0),
      expected !== count && createHtml("p", { class: "warning" }, mismatch),
      members.map((group) => {
        const reads = group.reads.map((segments, lane) =>
          drawRead(panels, segments, SUPPORT_COLORS[group.support], hasShortReads, 3 + lane * LANE_HEIGHT));
        return createTrack(`group ${group.support}`, describeGroup(group, noun), reads.length * LANE_HEIGHT + 4, reads);
      }),
    ];
  };
  const imageElements = images.map(({ method, png }) => {
    const caption = `The input image of ${method}${name ? ` for ${name}` : ""}`;
    return createHtml("figure", {}, createHtml("img", { src: `data:image/png;base64,${png}`, alt: caption }), createHtml("figcaption", {}, caption));
  });
  const depthLabel = [describeDepth(panels, depths, call, breakpoints), createHtml("br", {}), `Clipped at a breakpoint: ${formatCount(clippedCount, noun)}`];
  return createHtml("section", { class: "sample-plot" },
    isCohort && createHtml("h4", {}, `${name}${values ? `: ${describeValues(values)}` : ""}`),
    createTrack("depth", depthLabel, DEPTH_HEIGHT, drawDepth(panels, depths)),
    renderSupport("Supporting", ["alt", "clipped"], "dv"),
    renderSupport("Contradicting", ["nonAlt"], "dr"),
    renderSupport("Uninformative", ["uninformative"]),
    imageElements);
}

function renderPlot(figure) {
  const [panels, [[, breakpoints]]] = [positionPanels(figure.panels), figure.calls];
  const createGuides = () =>
    panels.map((panel) => breakpoints.filter((breakpoint) => panel.overlaps(...breakpoint)).map(([, offset]) => {
      const x = formatPercent(panel.getX(offset));
      return createSvg("line", { class: "breakpoint", x1: x, x2: x, y2: "100%", stroke: TEXT_COLOR, "stroke-dasharray": "2 2", opacity: 0.4 });
    }));
  const createTrack = (className, label, height, shapes) =>
    createHtml("div", { class: `track ${className}` },
      createHtml("div", { class: "label" }, label),
      createSvg("svg", { style: `--height: ${height}px` }, shapes, createGuides()));
  const callTracks = figure.calls.map(([index, callBreakpoints], rank) => {
    const call = calls[index];
    const status = call.status === "Failed by caller" ? call.filter : call.status;
    const label = [createRecordLink(index), ` ${describeSv(call)}, ${status}${call.qual === null ? "" : ` ${call.qual}`}`];
    return createTrack(rank === 0 ? "call selected" : "call", label, 17, drawCall(panels, call, callBreakpoints));
  });
  const createNote = (text) => createHtml("p", { class: "note" }, text);
  return createHtml("div", { class: "plot" },
    createAxis(panels),
    callTracks,
    figure.omittedCallCount > 0 && createNote(`and ${formatCount(figure.omittedCallCount, "more record")}`),
    figure.plots.map((plot) => renderSamplePlot(plot, figure, panels, createTrack)),
    figure.plots.length < run.samples.length && createNote(`Reads are plotted for ${figure.plots.length} of ${formatCount(run.samples.length, "sample")}, chosen by QUAL among those with alignments.`));
}

