#!/usr/bin/env python3
"""Scores the baselines on a case, each at the read-support threshold that gives it the fewest errors."""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from score import Call, is_match, read_calls, score_calls
from sketch import filter_by_haplotype

CALLERS = ("sniffles", "cutesv", "svim", "delly", "dysgu")
THRESHOLDS = (0, 3, 4, 5, 7)
KANPIG_UNSUPPORTED = 'ALT~"<" || SVTYPE="BND" || SVTYPE="INV" || abs(SVLEN)>10000'


def remove_duplicates(calls: list[Call], similarity: float = 0.97) -> list[Call]:
    """Drops near-duplicates, as `truvari collapse` would. Some callers write each inversion twice."""
    kept: list[Call] = []
    for call in sorted(calls, key=lambda c: (c.contig, c.pos)):
        if not any(is_match(call, other, similarity) for other in kept[-8:]):
            kept.append(call)
    return kept


def find_consensus(callsets: list[list[Call]], min_caller_count: int) -> list[Call]:
    """SURVIVOR-style consensus: a cluster holds one call per caller, and the first caller's record represents it."""
    clusters: list[list[Call]] = []
    for calls in callsets:
        unmatched_clusters = list(clusters)
        for call in calls:
            matching_clusters = [c for c in unmatched_clusters if is_match(c[0], call)]
            if matching_clusters:
                best = min(matching_clusters, key=lambda c: abs(c[0].size - call.size) + abs(c[0].pos - call.pos) / 10)
                best.append(call)
                unmatched_clusters = [c for c in unmatched_clusters if c is not best]
            else:
                clusters.append([call])
    return [c[0] for c in clusters if len(c) >= min_caller_count]


def run_kanpig(case: Path, unsupported_calls: list[Call]) -> list[list[Call]]:
    """Alleles that kanpig genotypes as present, without near-duplicates, plus `unsupported_calls`."""
    subprocess.run(
        f"bcftools view -e '{KANPIG_UNSUPPORTED}' merged.vcf.gz -o kanpig.in.vcf"
        " && kanpig gt -i kanpig.in.vcf -r reads.bam -f ref.fa --sizemin 40 -o kanpig.all.vcf"
        " && bcftools view -i 'GT=\"alt\"' kanpig.all.vcf -o kanpig.vcf",
        shell=True,
        cwd=case,
        check=True,
        capture_output=True,
    )
    callsets = [remove_duplicates(read_calls(case / "kanpig.vcf"), similarity) for similarity in (0.97, 0.9)]
    return [kept + [c for c in unsupported_calls if not any(is_match(c, k) for k in kept)] for kept in callsets]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    case = parser.parse_args().case
    callsets = {name: read_calls(case / f"{name}.vcf.gz") for name in CALLERS if (case / f"{name}.vcf.gz").exists()}

    def filter_by_support(calls: list[Call], min_support: int) -> list[Call]:
        return remove_duplicates([c for c in calls if c.support >= min_support or not c.support])

    def score_best_threshold(method: Callable[[int], list[Call]]) -> dict:
        return min(({**score_calls(case, method(s)), "min_support": s} for s in THRESHOLDS), key=lambda r: r["errors"])

    merged = [c for calls in callsets.values() for c in calls]
    results = {"merged": score_calls(case, merged)}
    for name, calls in callsets.items():
        results[name] = score_best_threshold(lambda s: filter_by_support(calls, s))
    for name, min_caller_count in (("union", 1), ("vote2", 2)):
        results[name] = score_best_threshold(
            lambda s: find_consensus([filter_by_support(calls, s) for calls in callsets.values()], min_caller_count)
        )
    if "sniffles" in callsets:
        results["sketch"] = score_calls(
            case,
            filter_by_haplotype(
                case / "reads.bam", merged, find_consensus([remove_duplicates(calls) for calls in callsets.values()], 2)
            ),
        )
    if shutil.which("kanpig") and "sniffles" in callsets:
        subprocess.run(
            ["bcftools", "view", "-i", KANPIG_UNSUPPORTED, case / "sniffles.vcf.gz", "-o", case / "kanpig.rest.vcf"],
            check=True,
        )
        versions = run_kanpig(case, read_calls(case / "kanpig.rest.vcf"))
        results["kanpig"] = min((score_calls(case, calls) for calls in versions), key=lambda r: r["errors"])
    (case / "baselines.json").write_text(json.dumps(results, indent=1))
    for name, result in results.items():
        print(f"{case.name}\t{name}\t{json.dumps(result)}")


if __name__ == "__main__":
    main()
