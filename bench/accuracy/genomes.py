"""Genomes with a known set of structural variants, and the truth VCF for each."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pysam

COMPLEMENT = str.maketrans("ACGTN", "TGCAN")
MIN_SV_LENGTH = 50
# SV type, count, minimum and maximum size
SPIKE_INS = [
    ("INV", 30, 200, 45_000),
    ("DUP", 30, 100, 30_000),
    ("DEL", 10, 5_000, 45_000),
    ("INS", 10, 5_000, 20_000),
    ("BND", 10, 90_000, 110_000),
]
LARGE_SPIKE_INS = [(sv_type, 4, 80_000, 400_000) for sv_type in ("INV", "DUP", "DEL")]


@dataclass
class Edit:
    """Replace reference[start:end] with `alt` on each of `haplotypes`."""

    start: int
    end: int
    alt: str
    haplotypes: tuple[int, ...]
    sv_type: str = ""
    source: tuple[int, int] | None = None  # for BND: the interval copied from the other contig

    @property
    def length_change(self) -> int:
        return len(self.alt) - (self.end - self.start)


def reverse_complement(seq: str) -> str:
    return seq.translate(COMPLEMENT)[::-1]


def draw_log_uniform(rng: np.random.Generator, low: int, high: int) -> int:
    return int(np.exp(rng.uniform(np.log(low), np.log(high))))


def read_variants(vcf: Path, contig: str, start: int, end: int) -> list[Edit]:
    edits = []
    for record in pysam.VariantFile(str(vcf)).fetch(contig, start, end):
        haplotypes = tuple(h for h, allele in enumerate(record.samples[0]["GT"]) if allele == 1)
        if haplotypes and record.start > start and record.start + len(record.ref) < end:
            edits.append(Edit(record.start, record.start + len(record.ref), record.alts[0].upper(), haplotypes))
    return edits


def spike_in_variants(
    rng: np.random.Generator,
    ref: str,
    donor: str,
    start: int,
    end: int,
    real_edits: list[Edit],
    specs: list[tuple[str, int, int, int]],
) -> list[Edit]:
    """Adds the SV types and sizes that assembly truth sets lack, at least 3 kb from the real SVs."""
    occupied = [(e.start, e.end) for e in real_edits if abs(e.length_change) >= 30]
    spike_ins: list[Edit] = []
    for sv_type, count, min_size, max_size in specs:
        while sum(e.sv_type == sv_type for e in spike_ins) < count:
            size = draw_log_uniform(rng, min_size, max_size)
            sv_start = int(rng.integers(start + 100_000, end - 200_000))
            sv_end = sv_start if sv_type in ("INS", "BND") else sv_start + size
            donor_start = int(rng.integers(3_000_000, len(donor) - 300_000))
            overlaps = sv_end > end - 100_000 or any(s - 3_000 < sv_end and sv_start < e + 3_000 for s, e in occupied)
            if (
                overlaps
                or "N" in ref[sv_start - 3_000 : sv_end + 3_000]
                or "N" in donor[donor_start - 50_000 : donor_start + size + 50_000]
            ):
                continue
            alt = {"INV": reverse_complement(ref[sv_start:sv_end]), "DUP": ref[sv_start:sv_end] * 2, "DEL": ""}.get(
                sv_type, donor[donor_start : donor_start + size]
            )
            haplotypes = [(0,), (1,), (0, 1)][int(rng.integers(3))]
            source = (donor_start, donor_start + size) if sv_type == "BND" else None
            spike_ins.append(Edit(sv_start, sv_end, alt, haplotypes, sv_type, source))
            occupied.append((sv_start, sv_end))
    return spike_ins


def build_haplotype(ref: str, start: int, end: int, edits: list[Edit], haplotype_index: int) -> tuple[str, list[Edit]]:
    """The haplotype's sequence and the edits applied. Where two overlap, the larger is applied."""
    used = np.zeros(end - start + 1, bool)
    applied = []
    for e in sorted(
        (e for e in edits if haplotype_index in e.haplotypes), key=lambda e: (not e.sv_type, -abs(e.length_change))
    ):
        span = used[e.start - start : max(e.end, e.start + 1) - start]
        if not span.any():
            span[:] = True
            applied.append(e)
    parts, offset = [], start
    for e in sorted(applied, key=lambda e: e.start):
        parts += [ref[offset : e.start], e.alt]
        offset = e.end
    return "".join(parts) + ref[offset:end], applied


def make_truth_records(contig: str, other: str, ref: str, applied: list[list[Edit]]) -> list[tuple]:
    """One record per SV. Two haplotypes' alleles within 200 bp and 5% in size count as one homozygous SV."""
    first, second = ([e for e in edits if e.sv_type or abs(e.length_change) >= MIN_SV_LENGTH] for edits in applied)
    calls = []
    for e in first:
        homologous = next((f for f in second if f is e), None) or next(
            (
                f
                for f in second
                if not e.sv_type
                and not f.sv_type
                and len(f.haplotypes) == len(e.haplotypes) == 1
                and abs(f.start - e.start) <= 200
                and 0.95 <= f.length_change / e.length_change <= 1 / 0.95
            ),
            None,
        )
        second = [f for f in second if f is not homologous]
        calls.append((e, "1|1" if homologous else "1|0"))
    calls += [(e, "0|1") for e in second]
    records = []
    for e, gt in calls:
        base = ref[e.start - 1]
        if e.source:
            records.append((contig, e.start, base, f"{base}[{other}:{e.source[0] + 1}[", "SVTYPE=BND", gt))
            records.append(
                (contig, e.start + 1, ref[e.start], f"]{other}:{e.source[1]}]{ref[e.start]}", "SVTYPE=BND", gt)
            )
        elif e.sv_type == "INS":
            records.append((contig, e.start, base, base + e.alt, f"SVTYPE=INS;SVLEN={e.length_change}", gt))
        elif e.sv_type:
            records.append(
                (contig, e.start, base, f"<{e.sv_type}>", f"SVTYPE={e.sv_type};SVLEN={e.end - e.start};END={e.end}", gt)
            )
        else:
            info = f"SVTYPE={'INS' if e.length_change > 0 else 'DEL'};SVLEN={abs(e.length_change)}"
            records.append((contig, e.start + 1, ref[e.start : e.end], e.alt, info, gt))
    return records


def edit_reference(
    rng: np.random.Generator, genome: str, contig: str, excluded_positions: list[int]
) -> tuple[str, list[tuple]]:
    """A reference against which real reads of `genome` show known homozygous SVs."""
    reference, records, offset = "", [], 0
    for site in range(20_000, len(genome) - 20_000, 12_000):
        sv_start = site + int(rng.integers(2_000))
        if any(abs(sv_start - x) < 15_000 for x in excluded_positions):
            continue
        sv_type = rng.choice(["INS", "DEL", "INV"], p=[0.44, 0.44, 0.12])
        size = draw_log_uniform(rng, 300 if sv_type == "INV" else MIN_SV_LENGTH, 4_000)
        reference += genome[offset:sv_start]
        pos, base, offset = len(reference), reference[-1], sv_start + size
        if sv_type == "INS":
            records.append((contig, pos, base, base + genome[sv_start:offset], f"SVTYPE=INS;SVLEN={size}", "1|1"))
            continue
        if sv_type == "DEL":
            reference, offset = reference + "".join(rng.choice(list("ACGT"), size)), sv_start
        else:
            reference += reverse_complement(genome[sv_start:offset])
        records.append((contig, pos, base, f"<{sv_type}>", f"SVTYPE={sv_type};SVLEN={size};END={pos + size}", "1|1"))
    return reference + genome[offset:], records


def write_fasta(path: Path, contigs: dict[str, str]) -> None:
    with path.open("w") as out:
        for name, seq in contigs.items():
            out.write(f">{name}\n")
            out.writelines(seq[i : i + 80] + "\n" for i in range(0, len(seq), 80))


def write_truth(path: Path, contigs: dict[str, str], records: list[tuple]) -> None:
    with path.open("w") as out:
        out.write("##fileformat=VCFv4.2\n")
        out.writelines(f"##contig=<ID={name},length={len(seq)}>\n" for name, seq in contigs.items())
        for key, value_type in (("SVTYPE", "String"), ("SVLEN", "Integer"), ("END", "Integer")):
            out.write(f'##INFO=<ID={key},Number=1,Type={value_type},Description="{key}">\n')
        out.write('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n')
        out.write("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tSAMPLE\n")
        for i, (contig, pos, ref, alt, info, gt) in enumerate(sorted(records)):
            out.write(f"{contig}\t{pos}\ttruth.{i}\t{ref}\t{alt}\t.\tPASS\t{info}\tGT\t{gt}\n")
    pysam.tabix_index(str(path), preset="vcf", force=True)
