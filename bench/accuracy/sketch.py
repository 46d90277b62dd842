"""A haplotype-aware filter with no learning, for long reads: the baseline that a trained model must beat."""

from __future__ import annotations

import itertools
import statistics
from pathlib import Path

import pysam
from score import Call, group_loci

FLANK, MIN_INDEL, MAX_SIZE = 400, 12, 3_000


def find_indels(read: pysam.AlignedSegment, start: int, stop: int) -> list[tuple[int, int]]:
    """Position and signed length of the read's indels inside the window."""
    indels, pos = [], read.reference_start
    for op, length in read.cigartuples:
        if op in (pysam.CINS, pysam.CDEL) and length >= MIN_INDEL and start <= pos <= stop:
            indels.append((pos, length if op == pysam.CINS else -length))
        if op in (pysam.CMATCH, pysam.CDEL, pysam.CEQUAL, pysam.CDIFF):
            pos += length
            if pos > stop:
                break
    return indels


def is_close(a: float, b: float, tolerance: float) -> bool:
    return abs(a - b) <= max(10, tolerance * max(abs(a), abs(b)))


def cluster_haplotypes(reads: list[list[tuple[int, int]]]) -> list[list[list[tuple[int, int]]]]:
    """The two largest clusters of reads that agree on net length change."""
    unassigned_reads, clusters = reads, []
    for _ in range(2):
        net_changes = [sum(size for _, size in read) for read in unassigned_reads]
        if not net_changes:
            break
        centre = max(net_changes, key=lambda n: sum(is_close(n, m, 0.08) for m in net_changes))
        cluster = [
            read for read, net_change in zip(unassigned_reads, net_changes) if is_close(net_change, centre, 0.08)
        ]
        unassigned_reads = [
            read for read, net_change in zip(unassigned_reads, net_changes) if not is_close(net_change, centre, 0.08)
        ]
        if len(cluster) >= max(2, 0.12 * len(reads)):
            clusters.append(cluster)
    return clusters


def select_calls(cluster: list[list[tuple[int, int]]], locus: list[Call], selected: set[Call]) -> tuple[Call, ...]:
    """Up to three calls whose sizes sum to the cluster's net length change and that most of its reads support."""
    net_change = statistics.median(sum(size for _, size in read) for read in cluster)

    def compute_support(call: Call) -> float:
        return statistics.mean(
            any(abs(pos - call.pos) <= 500 and is_close(size, call.length_change, 0.25) for pos, size in read)
            for read in cluster
        )

    support = {call: compute_support(call) for call in locus}
    candidates = sorted(locus, key=lambda c: -support[c])[:12]

    def compute_cost(subset: tuple[Call, ...]) -> float:
        length_error = abs(sum(c.length_change for c in subset) - net_change) / max(abs(net_change), 100)
        return length_error + sum(0.02 + 0.2 * (1 - support[c]) - 0.015 * (c in selected) for c in subset)

    return min((s for n in range(4) for s in itertools.combinations(candidates, n)), key=compute_cost)


def filter_by_haplotype(bam: Path, calls: list[Call], fallback_calls: list[Call]) -> list[Call]:
    """Selects among insertions and deletions up to MAX_SIZE, and takes every other call from `fallback_calls`."""

    def is_small_indel(call: Call) -> bool:
        return call.sv_type in ("INS", "DEL") and call.size <= MAX_SIZE

    reads = pysam.AlignmentFile(str(bam))
    passing: list[Call] = []
    for locus in group_loci([c for c in calls if is_small_indel(c)], FLANK):
        start, stop = locus[0].pos - FLANK, max(c.end for c in locus) + FLANK
        spanning = [
            find_indels(r, start, stop)
            for r in reads.fetch(locus[0].contig, max(start, 0), stop)
            if not r.is_secondary and r.reference_start <= start and stop <= r.reference_end
        ]
        selected: set[Call] = set()
        for cluster in cluster_haplotypes(spanning):
            selected.update(select_calls(cluster, locus, selected))
        passing += selected
    insertions = [c for c in passing if c.sv_type == "INS"]
    return passing + [
        c
        for c in fallback_calls
        if not is_small_indel(c)
        and not (
            c.sv_type == "DUP"
            and any(c.pos - 500 <= t.pos <= c.end + 500 and is_close(c.size, t.size, 0.3) for t in insertions)
        )
    ]
