#!/usr/bin/env python3
"""Score the passing records of a VCF against a case's truth. Prints one JSON line."""

from __future__ import annotations

import argparse
import gzip
import itertools
import json
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pysam

TRUVARI_OPTIONS = [
    "--pctseq",
    "0",
    "--pctsize",
    "0.7",
    "--refdist",
    "500",
    "--dup-to-ins",
    "--sizemin",
    "50",
    "--sizefilt",
    "30",
    "--sizemax",
    "50000",
]
JUNCTION_TOLERANCE, LARGE_SV_THRESHOLD = 1000, 50_000


@dataclass(frozen=True)
class Call:
    contig: str
    pos: int
    sv_type: str
    size: int
    support: int
    mate: tuple[str, int] | None
    genotype: str

    @property
    def length_change(self) -> int:
        return -self.size if self.sv_type == "DEL" else self.size

    @property
    def end(self) -> int:
        return self.pos + self.size * (self.sv_type != "INS")


def read_calls(vcf: Path) -> list[Call]:
    """The records whose FILTER is PASS or missing."""
    with vcf.open("rb") as raw:
        opener = gzip.open if raw.read(2) == b"\x1f\x8b" else open
    calls = []
    with opener(vcf, "rt") as lines:
        for line in lines:
            if line.startswith("#"):
                continue
            contig, pos, _, ref, alt, _, filters, info_text, *samples = line.rstrip("\n").split("\t")
            if filters not in ("PASS", "."):
                continue
            info = dict(item.partition("=")[::2] for item in info_text.split(";"))
            sv_type = info.get("SVTYPE", "")[:3]
            size = abs(int(info.get("SVLEN", 0))) or int(info.get("END", pos)) - int(pos) or abs(len(alt) - len(ref))
            mate = None
            if bracket := re.search(r"[\[\]](.+):(\d+)[\[\]]", alt):
                mate = bracket[1], int(bracket[2])
            elif sv_type == "TRA":
                mate = info["CHR2"], int(info.get("CHR2_POS") or info["END"])
            support = int(info.get("SUPPORT") or info.get("RE") or info.get("SU") or 0)
            calls.append(
                Call(contig, int(pos), "BND" if mate else sv_type, size, support, mate, "".join(samples[1:2])[:3])
            )
    return calls


def write_symbolic_vcf(calls: Iterable[Call], header: str, path: Path) -> str:
    records = sorted(
        (c.contig, max(c.pos, 1), c.sv_type, c.size) for c in calls if c.sv_type in ("INS", "DEL", "DUP", "INV")
    )
    path.write_text(
        header
        + "".join(
            f"{contig}\t{pos}\t.\tN\t<{sv_type}>\t.\tPASS\tSVTYPE={sv_type};SVLEN={size};END={pos + size * (sv_type != 'INS')}\tGT\t0/1\n"
            for contig, pos, sv_type, size in records
        )
    )
    return pysam.tabix_index(str(path), preset="vcf")


def find_junctions(calls: Iterable[Call]) -> list[list[tuple[str, int]]]:
    """Junctions between contigs. Records within JUNCTION_TOLERANCE of each other (mates, both strands) count once."""
    junctions: list[list[tuple[str, int]]] = []
    for c in calls:
        if c.mate and c.mate[0] != c.contig:
            breakends = sorted([(c.contig, c.pos), c.mate])
            if not any(is_same_junction(breakends, other) for other in junctions):
                junctions.append(breakends)
    return junctions


def is_same_junction(a: list[tuple[str, int]], b: list[tuple[str, int]]) -> bool:
    return all(x[0] == y[0] and abs(x[1] - y[1]) <= JUNCTION_TOLERANCE for x, y in zip(a, b))


def is_match(a: Call, b: Call, similarity: float = 0.7) -> bool:
    if a.mate or b.mate:
        return (
            a.mate is not None
            and b.mate is not None
            and is_same_junction(sorted([(a.contig, a.pos), a.mate]), sorted([(b.contig, b.pos), b.mate]))
        )
    sv_types = {a.sv_type, b.sv_type}
    return (
        a.contig == b.contig
        and abs(a.pos - b.pos) <= 500
        and (len(sv_types) == 1 or sv_types == {"INS", "DUP"})
        and min(a.size, b.size) >= similarity * max(a.size, b.size)
    )


def group_loci(calls: Iterable[Call], gap: int) -> Iterator[list[Call]]:
    locus: list[Call] = []
    for call in sorted(calls, key=lambda c: (c.contig, c.pos)):
        if locus and (call.contig != locus[0].contig or call.pos > max(c.end for c in locus) + gap):
            yield locus
            locus = []
        locus.append(call)
    if locus:
        yield locus


def has_same_haplotypes(truth: list[Call], calls: list[Call]) -> bool:
    """Whether the calls add up to each true haplotype's change in length, with no duplicate or unused call."""

    def is_close(a: int, b: int) -> bool:
        return abs(a - b) <= max(10, 0.05 * abs(b))

    if len(calls) > 8 or any(is_match(a, b, 0.95) for a, b in itertools.combinations(calls, 2)):
        return False
    first, second = (
        sum(t.length_change for t in truth if t.genotype[allele_offset] == "1") for allele_offset in (0, 2)
    )
    net_changes = [net_change for net_change in ([first] if is_close(first, second) else [first, second]) if net_change]
    subsets = [s for n in range(len(calls)) for s in itertools.combinations(calls, n + 1)]
    options = [
        [s for s in subsets if is_close(sum(c.length_change for c in s), net_change)] for net_change in net_changes
    ]
    return bool(net_changes) and any(
        all(c.size < 50 or any(c in s for s in combination) for c in calls)
        for combination in itertools.product(*options)
    )


def find_equivalent_positions(truth: list[Call], calls: list[Call]) -> set[tuple[str, int]]:
    """Positions in loci whose calls are equivalent to the truth, such as one repeat expansion called as two insertions."""
    truth_ids = set(map(id, truth))
    positions: set[tuple[str, int]] = set()
    for locus in group_loci((c for c in truth + calls if c.sv_type in ("INS", "DEL") and 30 <= c.size <= 50_000), 500):
        if has_same_haplotypes([c for c in locus if id(c) in truth_ids], [c for c in locus if id(c) not in truth_ids]):
            positions.update((c.contig, c.pos) for c in locus)
    return positions


def is_isolated(call: Call, truth: list[Call]) -> bool:
    """At most one true SV nearby, as in GIAB's Tier 1 regions. Elsewhere, one haplotype has many representations."""
    return sum(t.contig == call.contig and abs(t.pos - call.pos) <= 1500 for t in truth) <= 1


def score_calls(case: Path, calls: list[Call]) -> dict:
    truth = read_calls(case / "truth.vcf.gz")
    header = str(pysam.VariantFile(str(case / "truth.vcf.gz")).header)
    with tempfile.TemporaryDirectory() as directory:
        tmp = Path(directory)
        base, comp = (
            write_symbolic_vcf(truth, header, tmp / "base.vcf"),
            write_symbolic_vcf(calls, header, tmp / "comp.vcf"),
        )
        subprocess.run(
            [
                "truvari",
                "bench",
                "-b",
                base,
                "-c",
                comp,
                "-o",
                tmp / "out",
                "--includebed",
                case / "regions.bed",
                "--extend",
                "500",
                *TRUVARI_OPTIONS,
            ],
            check=True,
            capture_output=True,
        )
        tp, fp, fn = (read_calls(tmp / "out" / f"{name}.vcf.gz") for name in ("tp-base", "fp", "fn"))
    equivalent_positions, truth_count = find_equivalent_positions(truth, calls), len(tp + fn)
    fp, fn = (
        [c for c in errors if c.sv_type not in ("INS", "DEL") or (c.contig, c.pos) not in equivalent_positions]
        for errors in (fp, fn)
    )
    tp_count = truth_count - len(fn)
    true_junctions = find_junctions(truth)
    insertion_positions = [
        t.pos for t in truth if t.sv_type == "INS" and t.size >= 1000
    ]  # a long insertion may be called as junctions
    called_junctions = [
        j
        for j in find_junctions(calls)
        if not any(abs(pos - true_pos) <= JUNCTION_TOLERANCE for _, pos in j for true_pos in insertion_positions)
    ]
    breakpoints = [true_pos for t in truth for true_pos in (t.pos, t.end)]
    false_breakends = [
        c
        for c in calls
        if c.mate
        and c.mate[0] == c.contig
        and not any(abs(end - true_pos) <= JUNCTION_TOLERANCE for end in (c.pos, c.mate[1]) for true_pos in breakpoints)
    ]
    large, true_large = (
        [c for c in group if c.sv_type in ("DEL", "DUP", "INV") and c.size > LARGE_SV_THRESHOLD]
        for group in (calls, truth)
    )
    return {
        "f1": round(2 * tp_count / (2 * tp_count + len(fp) + len(fn)), 4),
        "errors": len(fp + fn),
        "tp": tp_count,
        "fp": len(fp),
        "fn": len(fn),
        "simple_errors": sum(is_isolated(c, truth) for c in fp + fn),
        "bnd_fp": sum(not any(is_same_junction(c, t) for t in true_junctions) for c in called_junctions)
        + len(false_breakends),
        "bnd_fn": sum(not any(is_same_junction(c, t) for c in called_junctions) for t in true_junctions),
        "large_fp": sum(not any(is_match(c, t) for t in true_large) for c in large),
        "large_fn": sum(not any(is_match(c, t) for c in large) for t in true_large),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("vcf", type=Path)
    args = parser.parse_args()
    print(json.dumps(score_calls(args.case, read_calls(args.vcf))))
