#!/usr/bin/env python3
"""Counts, on real HG002 reads, true SVs with LowScore, decoys without it, and wrong genotypes.

Prints one JSON line for each BAM, then the totals for long and short reads.
"""

from __future__ import annotations

import argparse
import json
import subprocess
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pysam
from decoys import DATA

DEFAULT_BAM_PATTERN = "reads/HG002_*_GRCh3*.bam"
SHORT_READ_PLATFORMS = ("illumina", "10x")
MIN_DEPTH, FLANK_LENGTH, ISOLATION_DISTANCE = 8, 300, 1000
DECOY_OFFSETS = (1500, -1500, 2500, -2500)


@dataclass(frozen=True, order=True)
class Indel:
    contig: str
    position: int
    length_change: int
    dosage: int

    @property
    def end(self) -> int:
        return self.position + max(0, -self.length_change)

    def is_near(self, other: Indel) -> bool:
        return (
            self.contig == other.contig
            and self.position - ISOLATION_DISTANCE < other.end
            and other.position < self.end + ISOLATION_DISTANCE
        )


def is_homozygous_pair(previous: Indel, indel: Indel) -> bool:
    """Whether `previous` and `indel` are both heterozygous, and within 200 bp in position and 5% in length."""
    return (
        previous.contig == indel.contig
        and indel.position - previous.position <= 200
        and previous.dosage == indel.dosage == 1
        and abs(previous.length_change / indel.length_change - 1) <= 0.05
    )


def read_truth(bam: pysam.AlignmentFile, truth: Path) -> list[Indel]:
    """The indels of 30 bp or more on the contigs where `bam` has reads, with each homozygous pair merged."""
    contigs = {stats.contig.removeprefix("chr"): stats.contig for stats in bam.get_index_statistics() if stats.mapped}
    indels: list[Indel] = []
    for record in pysam.VariantFile(str(truth)):
        contig, length_change = contigs.get(record.contig.removeprefix("chr")), len(record.alts[0]) - len(record.ref)
        if contig and record.alts[0] != "*" and abs(length_change) >= 30:
            indel = Indel(contig, record.pos, length_change, record.samples[0]["GT"].count(1))
            if indels and is_homozygous_pair(indels[-1], indel):
                indel = replace(indels.pop(), dosage=2)
            indels.append(indel)
    return indels


def is_covered(bam: pysam.AlignmentFile, indel: Indel) -> bool:
    flank_positions = max(0, indel.position - FLANK_LENGTH), indel.end + FLANK_LENGTH
    return all(bam.count(indel.contig, position, position + 1) >= MIN_DEPTH for position in flank_positions)


def make_decoys(bam: pysam.AlignmentFile, true_svs: list[Indel], truth: list[Indel]) -> list[Indel]:
    """Each of `true_svs` at each of DECOY_OFFSETS, if it is covered there and not near `truth` or another decoy."""
    decoys: list[Indel] = []
    for indel in true_svs:
        for offset in DECOY_OFFSETS:
            decoy = replace(indel, position=indel.position + offset, dosage=0)
            if not any(decoy.is_near(other) for other in truth + decoys) and is_covered(bam, decoy):
                decoys.append(decoy)
    return decoys


def run_filter(svpipe: str, bam_path: Path, indels: list[Indel]) -> list[tuple[Indel, str, str]]:
    """Each of `indels` with its FILTER, or "unscored" if QUAL is missing, and its INFO."""
    if not indels:
        return []
    indels = sorted(indels)
    lines = ["##fileformat=VCFv4.2", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"]
    lines += [
        f"{indel.contig}\t{indel.position}\t.\tN\t<{'INS' if indel.length_change > 0 else 'DEL'}>\t.\tPASS\t"
        f"SVLEN={abs(indel.length_change)};END={indel.end}"
        for indel in indels
    ]
    command = [svpipe, "--one-sample", "--bam", str(bam_path)]
    result = subprocess.run(command, input="\n".join(lines) + "\n", capture_output=True, text=True)
    records = [line.split("\t") for line in result.stdout.splitlines() if not line.startswith("#")]
    if len(records) != len(indels):
        raise SystemExit(
            f"{bam_path}: expected {len(indels)} records from {svpipe}, got {len(records)}\n{result.stderr}"
        )
    return [(indel, "unscored" if fields[5] == "." else fields[6], fields[7]) for indel, fields in zip(indels, records)]


def count_errors(svpipe: str, bam_path: Path) -> Counter[str]:
    bam = pysam.AlignmentFile(str(bam_path))
    build = "GRCh38" if "GRCh38" in bam_path.name else "GRCh37"
    truth = read_truth(bam, DATA / f"truth/HG002_dipcall_{build}.vcf.gz")
    true_svs = [indel for indel in truth if abs(indel.length_change) >= 50 and is_covered(bam, indel)]
    decoys = make_decoys(bam, true_svs, truth)
    counts: Counter[str] = Counter(true=len(true_svs), decoys=len(decoys))
    for indel, filters, info in run_filter(svpipe, bam_path, true_svs):
        counts["true_lost"] += "LowScore" in filters
        counts["true_unscored"] += filters == "unscored"
        if sum(indel.is_near(other) for other in truth) == 1:
            genotype = dict(entry.partition("=")[::2] for entry in info.split(";")).get("SVP_GT", ".")
            counts["genotypes"] += 1
            if "." not in genotype:
                counts["genotypes_right" if genotype.count("1") == indel.dosage else "genotypes_wrong"] += 1
    counts["decoys_kept"] = sum("LowScore" not in filters for _, filters, _ in run_filter(svpipe, bam_path, decoys))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--svpipe", default="svpipe")
    parser.add_argument(
        "bams",
        type=Path,
        nargs="*",
        help=f"named HG002_PLATFORM_BUILD_*.bam; default: $SVPIPE_DATA/{DEFAULT_BAM_PATTERN}",
    )
    args = parser.parse_args()
    bam_paths = args.bams or sorted(DATA.glob(DEFAULT_BAM_PATTERN))
    if not bam_paths:
        parser.error(f"no file matches {DATA / DEFAULT_BAM_PATTERN}; set SVPIPE_DATA or pass BAM paths")
    totals: dict[str, Counter[str]] = {"long": Counter(), "short": Counter()}
    for bam_path in bam_paths:
        counts = count_errors(args.svpipe, bam_path)
        print(bam_path.name, json.dumps(counts, sort_keys=True))
        totals["short" if bam_path.name.split("_")[1] in SHORT_READ_PLATFORMS else "long"].update(counts)
    print(json.dumps(totals, sort_keys=True))


if __name__ == "__main__":
    main()
