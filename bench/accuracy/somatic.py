#!/usr/bin/env python3
"""Prints how often SVP_ORIGIN is `somatic` for germline and for somatic SVs, with a shallow and a contaminated normal.

The tumour is pure and at 30x. The reference is random sequence and every read has MAPQ 60, so there are no repeats or
mapping errors. Reads are truncated at the ends of their locus.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pysam
from genomes import draw_log_uniform
from loci import Locus, get_contig_lengths, make_parser, open_output_directory, run_svpipe, write_calls
from reads import BASES, COMPLEMENT, PLATFORMS, Platform

SIZE_RANGES = {"DEL": (50, 20_000), "INS": (50, 6_000), "DUP": (100, 20_000), "INV": (300, 20_000), "BND": (1, 1)}
# Depth, and fraction of tumour DNA
SAMPLES = {"tumour": (30, 1.0), "normal_10x": (10, 0.0), "normal_30x_5_percent_tumour": (30, 0.05)}
FLANK_LENGTH = 4_000
MIN_ALIGNMENT_LENGTH = 200  # a shorter segment of a read is clipped
MAX_CIGAR_GAP = 5_000  # a longer deletion or duplication splits the alignment
BREAKPOINT_SIGMA = 3


@dataclass(frozen=True)
class Segment:
    """An interval of a contig, or of the inserted sequence if `contig` is empty."""

    contig: str
    start: int
    end: int
    is_reverse: bool = False

    @property
    def length(self) -> int:
        return self.end - self.start


@dataclass
class Alignment:
    """`bases` and `cigar` are on the forward strand of the reference."""

    segment: Segment
    bases: np.ndarray
    cigar: str
    edit_distance: int


def draw_loci(rng: np.random.Generator, origin: str, count: int) -> list[Locus]:
    """Returns `count` SVs, of which a third are homozygous."""
    loci = []
    for index in range(count):
        sv_type = list(SIZE_RANGES)[index % len(SIZE_RANGES)]
        size = draw_log_uniform(rng, *SIZE_RANGES[sv_type])
        loci.append(Locus(f"{origin}{index}", sv_type, size, FLANK_LENGTH, 2 if index % 3 == 0 else 1))
    return loci


def build_molecules(locus: Locus, has_variant: bool) -> list[list[Segment]]:
    """Returns the molecules of one haplotype. A BND is one junction of a reciprocal translocation."""
    if not has_variant:
        return [[Segment(name, 0, length)] for name, length in locus.contig_lengths.items()]
    left = Segment(locus.contig, 0, locus.flank_length)
    inside = Segment(locus.contig, locus.flank_length, locus.end)
    right = Segment(locus.contig, locus.end, locus.end + locus.flank_length)
    return {
        "DEL": [[left, right]],
        "INS": [[left, Segment("", 0, locus.size), right]],
        "DUP": [[replace(left, end=inside.end), replace(right, start=inside.start)]],
        "INV": [[left, replace(inside, is_reverse=True), right]],
        "BND": [[left, replace(right, contig=locus.mate_contig)], [replace(left, contig=locus.mate_contig), right]],
    }[locus.sv_type]


def draw_reads(
    rng: np.random.Generator, molecule: list[Segment], depth: float, platform: Platform
) -> Iterator[list[Segment]]:
    """Yields the segments of each read of `molecule`. The coverage is Poisson with mean `depth`."""
    molecule_length, max_read_length = sum(segment.length for segment in molecule), 200_000
    mean_length = platform.median_length * np.exp(platform.length_sigma**2 / 2)
    read_count = rng.poisson(depth * (molecule_length + max_read_length) / mean_length)
    starts = rng.integers(-max_read_length, molecule_length, read_count)
    ends = starts + rng.lognormal(np.log(platform.median_length), platform.length_sigma, read_count).astype(int)
    for start, end in zip(starts[ends > 0].tolist(), ends[ends > 0].tolist()):
        segments, offset = [], 0
        for segment in molecule:
            first, last = max(start - offset, 0), min(end - offset, segment.length)
            if segment.is_reverse:
                first, last = segment.length - last, segment.length - first
            if first < last:
                segments.append(replace(segment, start=segment.start + first, end=segment.start + last))
            offset += segment.length
        yield segments


def add_base_errors(rng: np.random.Generator, segment: Segment, contig: np.ndarray, platform: Platform) -> Alignment:
    """Returns the alignment of `segment` with substitutions and indels of 1 bp."""
    substitution_rate, insertion_rate, deletion_rate = platform.error_rates
    bases = contig[segment.start : segment.end].copy()
    substituted = rng.integers(len(bases), size=rng.binomial(len(bases), substitution_rate))
    bases[substituted] = COMPLEMENT[bases[substituted]]
    # Even indices keep a match between two indels.
    candidates = np.arange(2, len(bases) - 2, 2)
    indices = candidates[rng.random(len(candidates)) < 2 * (insertion_rate + deletion_rate)]
    is_insertion = rng.random(len(indices)) < insertion_rate / (insertion_rate + deletion_rate)
    copy_counts = np.ones(len(bases), np.intp)
    copy_counts[indices] = 2 * is_insertion
    match_lengths = (np.append(indices + is_insertion, len(bases)) - np.append(0, indices + 1)).tolist()
    cigar = "".join(f"{length}M1{'DI'[flag]}" for length, flag in zip(match_lengths, is_insertion.tolist()))
    cigar += f"{match_lengths[-1]}M"
    return Alignment(segment, np.repeat(bases, copy_counts), cigar, len(substituted) + len(indices))


def align_across_gap(
    rng: np.random.Generator, segments: list[Segment], sequences: dict[str, np.ndarray], platform: Platform
) -> Alignment | None:
    """Returns one alignment with the SV as a CIGAR operation, or None if `segments` must be split or clipped."""
    left, *middle, right = segments
    if left.contig != right.contig or any(segment.is_reverse for segment in segments):
        return None
    gap = right.start - left.end
    if abs(gap) > MAX_CIGAR_GAP or min(left.length, right.length) < MIN_ALIGNMENT_LENGTH + max(-gap, 0):
        return None
    contig = sequences[left.contig]
    inserted = sequences[""] if middle else contig[right.start : left.end]
    size = max(gap, len(inserted))
    observed_size = size + round(rng.normal(0, np.hypot(2, size * sum(platform.error_rates[1:]))))
    pos = left.end + round(rng.normal(0, BREAKPOINT_SIGMA))
    right_start = pos + (observed_size if gap > 0 else 0)
    if right_start >= right.end:
        return None
    first = add_base_errors(rng, replace(left, end=pos), contig, platform)
    second = add_base_errors(rng, replace(right, start=right_start), contig, platform)
    if len(inserted):
        inserted = add_base_errors(rng, Segment("", 0, size), inserted, platform).bases
        inserted = inserted[np.linspace(0, len(inserted) - 1, observed_size).round().astype(int)]
    return Alignment(
        replace(left, end=right.end),
        np.concatenate([first.bases, inserted, second.bases]),
        f"{first.cigar}{observed_size}{'D' if gap > 0 else 'I'}{second.cigar}",
        first.edit_distance + observed_size + second.edit_distance,
    )


def align_read(
    rng: np.random.Generator, segments: list[Segment], sequences: dict[str, np.ndarray], platform: Platform
) -> list[Alignment]:
    """Returns the parts of a read in order, including those that are too short to align."""
    if len(segments) > 1 and (alignment := align_across_gap(rng, segments, sequences, platform)):
        return [alignment]
    alignments = []
    for segment in segments:
        contig = sequences[segment.contig]
        if segment.length >= MIN_ALIGNMENT_LENGTH:
            start_shift, end_shift = rng.normal(0, BREAKPOINT_SIGMA, 2).round().astype(int).tolist()
            start, end = max(segment.start + start_shift, 0), min(segment.end + end_shift, len(contig))
            segment = replace(segment, start=start, end=end)
        alignments.append(add_base_errors(rng, segment, contig, platform))
    return alignments


def format_sam_lines(name: str, parts: list[Alignment], is_reverse_read: bool) -> Iterator[str]:
    """Yields a soft-clipped SAM line for each aligned part. The longest is the primary alignment."""
    bases = np.concatenate([COMPLEMENT[p.bases[::-1]] if p.segment.is_reverse else p.bases for p in parts])
    clipped, offset = [], 0
    for part in parts:
        clips = [f"{length}S" if length else "" for length in (offset, len(bases) - offset - len(part.bases))]
        offset += len(part.bases)
        if part.segment.contig and part.segment.length >= MIN_ALIGNMENT_LENGTH:
            left_clip, right_clip = clips[::-1] if part.segment.is_reverse else clips
            # As in minimap2, the CIGAR in SA has only the net length change.
            change = len(part.bases) - part.segment.length
            indel = f"{abs(change)}{'I' if change > 0 else 'D'}" if change else ""
            summary = f"{left_clip}{min(len(part.bases), part.segment.length)}M{indel}{right_clip}"
            strand = "+-"[part.segment.is_reverse != is_reverse_read]
            entry = f"{part.segment.contig},{part.segment.start + 1},{strand},{summary},60,{part.edit_distance};"
            clipped.append((part, left_clip + part.cigar + right_clip, entry))
    clipped.sort(key=lambda item: -item[0].segment.length)
    for index, (part, cigar, _) in enumerate(clipped):
        segment = part.segment
        flag = pysam.FREVERSE * (segment.is_reverse != is_reverse_read) | pysam.FSUPPLEMENTARY * (index > 0)
        sequence = (COMPLEMENT[bases[::-1]] if segment.is_reverse else bases).tobytes().decode()
        other_entries = "".join(entry for other, _, entry in clipped if other is not part)
        tags = f"NM:i:{part.edit_distance}" + (f"\tSA:Z:{other_entries}" if other_entries else "")
        yield f"{name}\t{flag}\t{segment.contig}\t{segment.start + 1}\t60\t{cigar}\t*\t0\t0\t{sequence}\t*\t{tags}"


def write_bam(
    rng: np.random.Generator,
    path: Path,
    variant_fractions: dict[Locus, float],
    sequences: dict[Locus, dict[str, np.ndarray]],
    depth: float,
    platform: Platform,
) -> None:
    contig_lengths = get_contig_lengths(list(variant_fractions))
    header = pysam.AlignmentHeader.from_references(list(contig_lengths), list(contig_lengths.values()))
    with pysam.AlignmentFile(str(path), "wb", header=header, format_options=[b"level=1"]) as bam:
        for locus, variant_fraction in variant_fractions.items():
            reads = [
                segments
                for has_variant, fraction in ((True, variant_fraction), (False, 1 - variant_fraction))
                for molecule in build_molecules(locus, has_variant)
                for segments in draw_reads(rng, molecule, depth * fraction, platform)
            ]
            records = []
            for index, segments in enumerate(reads):
                parts = align_read(rng, segments, sequences[locus], platform)
                lines = format_sam_lines(f"{path.stem}.{locus.contig}.{index}", parts, rng.random() < 0.5)
                records += [pysam.AlignedSegment.fromstring(line, header) for line in lines]
            for record in sorted(records, key=lambda record: (record.reference_id, record.reference_start)):
                bam.write(record)
    pysam.index(str(path))


def summarize_origins(loci: list[Locus], records: list[pysam.VariantRecord]) -> dict:
    """Counts SVP_ORIGIN in total, by dosage and by type. A record without it counts as `missing`."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    passing_somatic_count = 0
    for locus, record in zip(loci, records, strict=True):
        origin = record.info.get("SVP_ORIGIN", ("missing",))[0]
        passing_somatic_count += origin == "somatic" and "PASS" in record.filter
        for group in ("all", "homozygous" if locus.dosage == 2 else "heterozygous", locus.sv_type):
            counts[group][origin] += 1
    return {
        "somatic_fraction": round(counts["all"]["somatic"] / len(loci), 3),
        "passing_somatic_fraction": round(passing_somatic_count / len(loci), 3),
        **{group: dict(sorted(counts[group].items())) for group in ("all", "heterozygous", "homozygous", *SIZE_RANGES)},
    }


def main() -> None:
    parser = make_parser(__doc__, default_count=600)
    parser.add_argument("--platform", choices=["hifi", "ont"], default="ont")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    germline, somatic = (draw_loci(rng, origin, args.count) for origin in ("germline", "somatic"))
    sequences = {
        locus: {name: rng.choice(BASES, length) for name, length in {**locus.contig_lengths, "": locus.size}.items()}
        for locus in germline + somatic
    }
    with open_output_directory(args.output_directory) as directory:
        calls = directory / "calls.vcf"
        write_calls(calls, germline + somatic)
        for sample, (depth, tumour_fraction) in SAMPLES.items():
            variant_fractions = {locus: locus.dosage / 2 for locus in germline}
            variant_fractions |= {locus: tumour_fraction * locus.dosage / 2 for locus in somatic}
            write_bam(rng, directory / f"{sample}.bam", variant_fractions, sequences, depth, PLATFORMS[args.platform])
        for normal in (sample for sample in SAMPLES if sample != "tumour"):
            options = [f"--bam={sample}={directory / sample}.bam" for sample in ("tumour", normal)]
            output = directory / f"{normal}.vcf"
            records = run_svpipe(args.svpipe, calls, output, "--genotype", f"--normal={normal}", *options)
            print(normal, "germline", json.dumps(summarize_origins(germline, records[: args.count])))
            print(normal, "somatic", json.dumps(summarize_origins(somatic, records[args.count :])))


if __name__ == "__main__":
    main()
