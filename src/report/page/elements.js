"use strict";
// The data, and the only functions that create elements. Strings become text nodes and attributes, never markup.
const { run, calls, blocks } = JSON.parse(document.getElementById("data").textContent);

// From the Okabe-Ito palette, whose colours stay distinct under colour vision deficiency.
const STATUS_COLORS = new Map([
  ["PASS", "#0072b2"],
  ["Redundant", "#a6d4f0"],
  ["LowScore", "#d55e00"],
  ["FewCallers", "#cc79a7"],
  ["Failed by caller", "#f0e442"],
  ["Unscored", "#8a949c"],
]);
const [TEXT_COLOR, AXIS_COLOR] = ["#1d2329", "#8a949c"];

// Children may be nested arrays. Null, undefined and false are skipped.
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if ((child ?? false) !== false) element.append(child);
  return element;
}

const createHtml = (tag, attributes, ...children) => populateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const getElement = (id) => document.getElementById(id);

const createSwatch = (fill) => createSvg("rect", { y: 2, width: 16, height: 8, fill });
const createLegendKey = (label, shape) =>
  createHtml("span", { class: "key" }, createSvg("svg", { "aria-hidden": true }, shape), label);
const createRecordLink = (callIndex) =>
  createHtml("a", { href: `#record-${callIndex}` }, calls[callIndex].id === "." ? "(no ID)" : calls[callIndex].id);

const integerFormat = new Intl.NumberFormat("en-US");
const formatInteger = (value) => integerFormat.format(value);
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatPosition = (contig, position) => `${contig}:${formatInteger(position)}`;
const sumValues = (values) => values.reduce((total, value) => total + value, 0);

function describeSv({ type, mate, size }) {
  if (mate) return `${type} to ${formatPosition(...mate)}`;
  return `${type} ${size === null ? "of unknown size" : `${formatInteger(size)} bp`}`;
}

