#!/usr/bin/env python3
"""Counts HG002's true SVs, and decoys derived from them, that pass on real reads. Prints each slice, then the totals."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pysam

DATA = Path(os.environ.get("SVPIPE_DATA", "data")).resolve()  # bench/README.md lists what it holds
SLICES = {  # reads: truth
    "HG002_hifi_GRCh38_chr11": "HG002_dipcall_GRCh38",
    "HG002_hifi_GRCh38_chr5": "HG002_dipcall_GRCh38",
    "HG002_hifi_GRCh37_chr20_9M": "HG002_dipcall_GRCh37",
    "HG002_ontR10_GRCh37_chr20": "HG002_dipcall_GRCh37",
    "HG002_ontR9_GRCh37_chr20_57M": "HG002_dipcall_GRCh37",
    "HG002_clr_svjedi_20loci": "HG002_svjedi_20loci",
}
Candidate = tuple[str, int, str, int]  # contig, position, SV type, size


def make_candidates(bam: pysam.AlignmentFile, truth: Path) -> dict[str, list[Candidate]]:
    """True SVs with 8 or more spanning reads; for each, a decoy 3 kb away and, if it is isolated, two at its position."""
    names = {name.removeprefix("chr"): name for name in bam.references}
    spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for read in bam.fetch():
        if not read.is_unmapped:
            spans[read.reference_name].append((read.reference_start, read.reference_end))

    def is_covered(contig: str, start: int, end: int) -> bool:
        return sum(a < start - 200 and end + 200 < b for a, b in spans[contig]) >= 8

    true_svs = []
    for record in pysam.VariantFile(str(truth)):
        contig, length_change = names.get(record.contig.removeprefix("chr")), len(record.alts[0]) - len(record.ref)
        if contig in spans and abs(length_change) >= 30:
            true_svs.append((contig, record.pos, "INS" if length_change > 0 else "DEL", abs(length_change)))

    def count_nearby_svs(contig: str, pos: int, span: int) -> int:
        return sum(c == contig and p - 1500 - span < pos < p + s * (k == "DEL") + 1500 for c, p, k, s in true_svs)

    groups: dict[str, list[Candidate]] = defaultdict(list)
    for contig, pos, sv_type, size in true_svs:
        span = size if sv_type == "DEL" else 0
        if size < 50 or not is_covered(contig, pos, pos + span):
            continue
        shifted_pos = pos + span + 3000
        if not count_nearby_svs(contig, shifted_pos, span) and is_covered(contig, shifted_pos, shifted_pos + span):
            groups["moved"].append((contig, shifted_pos, sv_type, size))
        if count_nearby_svs(contig, pos, span) == 1:
            groups["true"].append((contig, pos, sv_type, size))
            groups["resized"].append((contig, pos, sv_type, size * 4))
            groups["retyped"].append((contig, pos, "DEL" if sv_type == "INS" else "INS", size))
    return groups


def run_filter(command: list[str], reads: Path, records: list[Candidate], info: str = "") -> list[tuple[float, str]]:
    """QUAL and FILTER of each of `records`, from one run on only them. A BND joins its position to position + size."""
    bam = pysam.AlignmentFile(str(reads))
    lines = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID={n},length={size}>" for n, size in zip(bam.references, bam.lengths)),
    ]
    lines += [
        f'##INFO=<ID={key},Number={int(value_type != "Flag")},Type={value_type},Description="{key}">'
        for key, value_type in (
            ("SVTYPE", "String"),
            ("SVLEN", "Integer"),
            ("END", "Integer"),
            ("SVCLAIM", "String"),
            ("IMPRECISE", "Flag"),
        )
    ]
    lines.append("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO")
    for i, (contig, pos, sv_type, size) in enumerate(
        sorted(records, key=lambda record: (bam.get_tid(record[0]), record[1:]))
    ):
        alt, extent = (
            (f"N[{contig}:{pos + size}[", "")
            if sv_type == "BND"
            else (f"<{sv_type}>", f";SVLEN={size};END={pos + size * (sv_type != 'INS')}")
        )
        lines.append(f"{contig}\t{pos}\tsv{i}\tN\t{alt}\t.\tPASS\tSVTYPE={sv_type}{extent}{info}")
    with tempfile.TemporaryFile("w+") as vcf:
        vcf.write("\n".join(lines) + "\n")
        vcf.seek(0)
        output = subprocess.run(
            [*command, "--bam", reads], stdin=vcf, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
    fields = [line.split("\t") for line in output.splitlines() if not line.startswith("#")]
    return [(0.0 if f[5] == "." else float(f[5]), f[6]) for f, _ in zip(fields, records, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--svpipe", default="svpipe")
    parser.add_argument("--slice", nargs=2, type=Path, action="append", metavar=("BAM", "TRUTH"))
    args = parser.parse_args()
    total: Counter[str] = Counter()
    for reads, truth in args.slice or [
        (DATA / f"reads/{r}.bam", DATA / f"truth/{t}.vcf.gz") for r, t in SLICES.items()
    ]:
        counts: Counter[str] = Counter()
        for group, records in make_candidates(pysam.AlignmentFile(str(reads)), truth).items():
            label = "true" if group == "true" else "decoy"
            counts[label] += len(records)
            counts[f"{label}_passed"] += sum(
                "LowScore" not in filters for _, filters in run_filter([args.svpipe], reads, records)
            )
        print(reads.name, json.dumps(counts, sort_keys=True))
        total.update(counts)
    print(json.dumps(total, sort_keys=True))


if __name__ == "__main__":
    main()
