#!/usr/bin/env python3
"""Prints the AUC of QUAL, and of the depth ratio from `samtools bedcov`, for copy-number calls with no junction reads.

The reads are 2x150 pairs at 30x, all with MAPQ 60 and no SEQ. Coverage has log-normal bias but no GC or mappability
model, and the calls have exact breakpoints.
"""

from __future__ import annotations

import json
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pysam
from calibration import compute_auc
from genomes import draw_log_uniform
from loci import Locus, get_contig_lengths, make_parser, open_output_directory, run_svpipe, write_calls

DEPTH, READ_LENGTH, FRAGMENT_MEAN, FRAGMENT_SIGMA = 30, 150, 450, 70
MIN_SIZE, MAX_SIZE = 1_000, 500_000
COVERAGE_BIASES = [(1_000, 0.1), (50_000, 0.05)]  # correlation length, and standard deviation of log depth
NAME_LENGTH = 8
# A BAM record with one CIGAR operation and no SEQ. The field names are those of the SAM specification.
BAM_RECORD = np.dtype(
    [
        *((name, "<i4") for name in ("block_size", "ref_id", "pos")),
        *((name, "u1") for name in ("l_read_name", "mapq")),
        *((name, "<u2") for name in ("bin", "n_cigar_op", "flag")),
        *((name, "<i4") for name in ("l_seq", "next_ref_id", "next_pos", "tlen")),
        ("read_name", "u1", NAME_LENGTH),
        ("cigar", "<u4"),
    ]
)


def draw_loci(rng: np.random.Generator, count: int) -> list[Locus]:
    """Returns `count` true SVs, then `count` false ones with the same types and sizes."""
    loci = []
    for index in range(count):
        size = draw_log_uniform(rng, MIN_SIZE, MAX_SIZE)
        # svpipe's flanks of a copy-number record start at half its length from each breakpoint.
        flank_length = size // 2 + int(np.clip(2 * size, 10_000, 80_000))
        loci.append(Locus(f"true{index}", ("DEL", "DUP")[index % 2], size, flank_length, 1 + index // 2 % 2))
    return loci + [replace(locus, contig=f"false{index}", dosage=0) for index, locus in enumerate(loci)]


def draw_fragments(rng: np.random.Generator, locus: Locus) -> tuple[np.ndarray, np.ndarray]:
    """Returns the starts and ends of the fragments of both haplotypes, except those that cross a junction."""
    contig_length = locus.contig_lengths[locus.contig]
    positions = np.arange(contig_length)
    log_bias = np.zeros(contig_length)
    for correlation_length, sigma in COVERAGE_BIASES:
        knots = np.arange(-rng.integers(correlation_length), contig_length + correlation_length, correlation_length)
        log_bias += np.interp(positions, knots, rng.normal(0, sigma, len(knots)))
    rate_per_copy = DEPTH / 2 / (2 * READ_LENGTH) * np.exp(log_bias)

    def draw_copies(copy_count: int) -> np.ndarray:
        starts = np.repeat(positions, rng.poisson(copy_count * rate_per_copy))
        lengths = np.maximum(rng.normal(FRAGMENT_MEAN, FRAGMENT_SIGMA, len(starts)).astype(int), READ_LENGTH)
        return np.stack([starts, starts + lengths])[:, starts + lengths <= contig_length]

    variant = draw_copies(locus.dosage)
    if locus.sv_type == "DEL":
        is_retained = (variant[1] <= locus.flank_length) | (variant[0] >= locus.end)
        reference = draw_copies(2 - locus.dosage)
    else:
        is_retained = (variant[0] >= locus.flank_length) & (variant[1] <= locus.end)
        reference = draw_copies(2)
    starts, ends = np.concatenate([reference, variant[:, is_retained]], axis=1)
    return starts, ends


def encode_pairs(contig_index: int, first_pair_index: int, starts: np.ndarray, ends: np.ndarray) -> bytes:
    """Returns the BAM records of one proper pair per fragment, sorted by position."""
    records = np.zeros((2, len(starts)), BAM_RECORD)
    records["block_size"] = BAM_RECORD.itemsize - 4
    records["ref_id"] = records["next_ref_id"] = contig_index
    records["pos"] = starts, ends - READ_LENGTH
    records["next_pos"] = records["pos"][::-1]
    records["tlen"] = ends - starts, starts - ends
    records["l_read_name"], records["mapq"], records["n_cigar_op"] = NAME_LENGTH, 60, 1
    records["cigar"] = READ_LENGTH << 4 | pysam.CMATCH
    pair_indices = first_pair_index + np.arange(len(starts))
    records["flag"] = np.where(pair_indices % 2, [[99], [147]], [[163], [83]])
    records["read_name"][..., :-1] = ord("a") + pair_indices[:, None] // 26 ** np.arange(NAME_LENGTH - 1) % 26
    # The reg2bin function of the SAM specification. A contig under 8 Mb needs only its last four levels.
    first, last = records["pos"], records["pos"] + READ_LENGTH - 1
    for shift, offset in ((23, 9), (20, 73), (17, 585), (14, 4681)):
        records["bin"] = np.where(first >> shift == last >> shift, offset + (first >> shift), records["bin"])
    return records.ravel()[np.argsort(first, axis=None, kind="stable")].tobytes()


def write_bam(rng: np.random.Generator, path: Path, loci: list[Locus]) -> None:
    """Encodes the records with NumPy, since a pysam object per read is too slow for ten million reads."""
    contig_lengths = get_contig_lengths(loci)
    text = "@HD\tVN:1.6\tSO:coordinate\n" + "".join(f"@SQ\tSN:{n}\tLN:{size}\n" for n, size in contig_lengths.items())
    with pysam.BGZFile(str(path), "wb1") as bam:
        bam.write(b"BAM\1" + struct.pack("<i", len(text)) + text.encode() + struct.pack("<i", len(contig_lengths)))
        for name, length in contig_lengths.items():
            bam.write(struct.pack("<i", len(name) + 1) + name.encode() + b"\0" + struct.pack("<i", length))
        pair_count = 0
        for contig_index, locus in enumerate(loci):
            starts, ends = draw_fragments(rng, locus)
            bam.write(encode_pairs(contig_index, pair_count, starts, ends))
            pair_count += len(starts)
    pysam.index(str(path))


def compute_depth_ratios(bam: Path, bed: Path, loci: list[Locus]) -> np.ndarray:
    """Returns the mean depth inside each SV over that of its adjacent flanks, each of max(size / 2, 5 kb)."""
    intervals = []
    for locus in loci:
        start, end, width = locus.flank_length, locus.end, max(locus.size // 2, 5_000)
        intervals += [(locus.contig, *span) for span in ((start - width, start), (start, end), (end, end + width))]
    bed.write_text("".join(f"{contig}\t{start}\t{end}\n" for contig, start, end in intervals))
    output = subprocess.run(["samtools", "bedcov", bed, bam], stdout=subprocess.PIPE, text=True, check=True).stdout
    starts, ends, base_counts = np.loadtxt(output.splitlines(), usecols=(1, 2, 3)).T
    left, inside, right = (base_counts / (ends - starts)).reshape(-1, 3).T
    return inside / ((left + right) / 2)


def summarize_scores(records: list[pysam.VariantRecord], baseline: np.ndarray, is_true: np.ndarray) -> dict:
    """`qual_auc` ranks an unscored record as QUAL 0, and the `scored_` values exclude such records."""
    is_scored = np.array([record.qual is not None for record in records])
    is_passing = np.array(["PASS" in record.filter for record in records])
    quals = np.array([record.qual or 0.0 for record in records])
    summary: dict = {}
    for prefix, is_included in (("", np.ones_like(is_true)), ("scored_", is_scored)):
        for name, scores in (("qual", quals), ("bedcov", baseline)):
            summary[f"{prefix}{name}_auc"] = compute_auc(scores[is_included & is_true], scores[is_included & ~is_true])
    for name, is_in_class in (("true", is_true), ("false", ~is_true)):
        summary[name] = {
            "passed": int(np.sum(is_in_class & is_scored & is_passing)),
            "failed": int(np.sum(is_in_class & ~is_passing)),
            "unscored": int(np.sum(is_in_class & ~is_scored)),
        }
    return summary


def main() -> None:
    args = make_parser(__doc__, default_count=120).parse_args()
    rng = np.random.default_rng(args.seed)
    loci = draw_loci(rng, args.count)
    is_true = np.array([locus.dosage > 0 for locus in loci])
    directions = np.array([-1 if locus.sv_type == "DEL" else 1 for locus in loci])
    with open_output_directory(args.output_directory) as directory:
        bam = directory / "reads.bam"
        write_bam(rng, bam, loci)
        depth_changes = compute_depth_ratios(bam, directory / "intervals.bed", loci) - 1
        for name, calls, extra_info, baseline in (
            ("svclaim", loci, ";SVCLAIM=D", directions * depth_changes),
            ("cnv", [replace(locus, sv_type="CNV") for locus in loci], "", np.abs(depth_changes)),
        ):
            vcf = directory / f"{name}.vcf"
            write_calls(vcf, calls, extra_info)
            records = run_svpipe(args.svpipe, vcf, directory / f"{name}.scored.vcf", f"--bam={bam}")
            print(name, json.dumps(summarize_scores(records, baseline, is_true)))


if __name__ == "__main__":
    main()
