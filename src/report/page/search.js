// Turns the search box's text into a predicate on call indices.
const normalizeContig = (name) => name.toLowerCase().replace(/^chr/, "").replace(/^m$/, "mt");
// The values of the FILTER control that select a call.
const listFilterNames = (call) => [call.status, ...call.filter.split(";").filter((name) => !["PASS", "."].includes(name))];

// Built after the page is rendered, or on the first search.
let searchIndex = null;

function getSearchIndex() {
  if (searchIndex) return searchIndex;
  const indicesByTerm = new Map();
  const texts = calls.map((call, index) => {
    const terms = [call.id, ...call.id.split(";"), call.type, call.chrom, ...listFilterNames(call), call.unscored, call.allele, call.gt];
    const lowerCaseTerms = terms.filter(Boolean).map((term) => term.toLowerCase());
    for (const term of lowerCaseTerms) {
      if (indicesByTerm.has(term)) indicesByTerm.get(term).push(index);
      else indicesByTerm.set(term, [index]);
    }
    return lowerCaseTerms.join(" ");
  });
  searchIndex = { indicesByTerm, texts, contigs: calls.map((call) => normalizeContig(call.chrom)) };
  return searchIndex;
}

// `word` is CONTIG:POSITION or CONTIG:START-END. Returns null for any other word.
function parseRegionWord(word) {
  const match = /^(.+):(\d[\d,]*)(?:[-–](\d[\d,]*)?)?$/.exec(word);
  if (!match) return null;
  const [start, end] = [match[2], match[3] ?? match[2]].map((digits) => Number(digits.replaceAll(",", "")));
  const [contig, { contigs }] = [normalizeContig(match[1]), getSearchIndex()];
  return (index) => {
    const { pos, end: callEnd, mate } = calls[index];
    if (contigs[index] === contig && pos <= end && start <= callEnd) return true;
    return mate !== undefined && start <= mate[1] && mate[1] <= end && normalizeContig(mate[0]) === contig;
  };
}

// A word that equals an ID, type, contig or FILTER matches only those calls, so `INV` ignores IDs that contain it.
function parseWord(word) {
  const { indicesByTerm, texts } = getSearchIndex();
  const exactIndices = new Set(indicesByTerm.get(word));
  const overlapsRegion = parseRegionWord(word);
  if (exactIndices.size > 0) return (index) => exactIndices.has(index) || overlapsRegion?.(index);
  const position = /^\d[\d,]*$/.test(word) ? Number(word.replaceAll(",", "")) : null;
  return (index) => texts[index].includes(word) || calls[index].pos === position || overlapsRegion?.(index);
}

function parseQuery(text) {
  const predicates = text.toLowerCase().split(/\s+/).filter(Boolean).map(parseWord);
  return (index) => predicates.every((predicate) => predicate(index));
}

