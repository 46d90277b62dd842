#!/usr/bin/env python3
"""Build a genotyping case: one BAM for each pair of real haplotypes, and their SV alleles with true genotypes."""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import genomes
import numpy as np
import pysam
import reads
from make_case import CONTIG, DATA, PRESETS, load_reference, run_shell

DEFAULT_HAPLOTYPES = [
    f"{DATA}/truth/HG002_allvariants_lifted_GRCh37_20.vcf.gz:0",
    f"{DATA}/truth/HG002_allvariants_lifted_GRCh37_20.vcf.gz:1",
    f"{DATA}/truth/CHM13_asm_lifted_GRCh37_20_test.vcf.gz:0",
]
MAX_LOCUS_GAP, MIN_INDEL_LENGTH, REGION_MARGIN = 1000, 30, 50_000
INFO_TYPES = {"SVTYPE": "String", "SVLEN": "Integer", "END": "Integer", "LOCUS": "Integer", "UNAMBIGUOUS": "Flag"}
HaplotypeIndel = tuple[genomes.Edit, int]  # indel, haplotype index


@dataclass
class Allele:
    edit: genomes.Edit
    haplotype_indices: list[int]


def group_loci(indels: list[HaplotypeIndel]) -> Iterator[list[HaplotypeIndel]]:
    locus: list[HaplotypeIndel] = []
    for edit, haplotype_index in sorted(indels, key=lambda indel: indel[0].start):
        if locus and edit.start > max(other.end for other, _ in locus) + MAX_LOCUS_GAP:
            yield locus
            locus = []
        locus.append((edit, haplotype_index))
    yield locus


def merge_alleles(locus: list[HaplotypeIndel]) -> list[Allele]:
    """Indels of different haplotypes are one allele if within 200 bp in position and 3 bp or 2% in length."""
    alleles: list[Allele] = []
    for edit, haplotype_index in locus:
        length_tolerance = max(3, 0.02 * abs(edit.length_change))
        for allele in alleles:
            if (
                haplotype_index not in allele.haplotype_indices
                and abs(allele.edit.start - edit.start) <= 200
                and abs(allele.edit.length_change - edit.length_change) <= length_tolerance
            ):
                allele.haplotype_indices.append(haplotype_index)
                break
        else:
            alleles.append(Allele(edit, [haplotype_index]))
    return alleles


def is_unambiguous(alleles: list[Allele]) -> bool:
    """Whether no haplotype has two of `alleles`, and their length changes differ by at least 20 bp and 10%."""
    haplotype_indices = [index for allele in alleles for index in allele.haplotype_indices]
    length_changes = [allele.edit.length_change for allele in alleles]
    return len(haplotype_indices) == len(set(haplotype_indices)) and all(
        abs(a - b) >= max(20, 0.1 * max(abs(a), abs(b))) for a, b in itertools.combinations(length_changes, 2)
    )


def write_catalogue(
    path: Path, reference: str, indels: list[HaplotypeIndel], samples: dict[str, tuple[int, int]]
) -> None:
    """Writes `path`.gz and its index. `samples` maps each sample name to its two haplotype indices."""
    lines = ["##fileformat=VCFv4.2", f"##contig=<ID={CONTIG},length={len(reference)}>"]
    lines += [
        f'##INFO=<ID={key},Number={int(value_type != "Flag")},Type={value_type},Description="{key}">'
        for key, value_type in INFO_TYPES.items()
    ]
    lines.append('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">')
    lines.append("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t" + "\t".join(samples))
    for locus_index, locus in enumerate(group_loci(indels)):
        alleles = merge_alleles(locus)
        for allele in alleles:
            edit = allele.edit
            if abs(edit.length_change) < genomes.MIN_SV_LENGTH:
                continue
            sv_type = "INS" if edit.length_change > 0 else "DEL"
            info = f"SVTYPE={sv_type};SVLEN={edit.length_change};END={edit.end};LOCUS={locus_index}"
            if is_unambiguous(alleles):
                info += ";UNAMBIGUOUS"
            genotypes = "\t".join(
                "|".join(str(int(index in allele.haplotype_indices)) for index in pair) for pair in samples.values()
            )
            lines.append(
                f"{CONTIG}\t{edit.start + 1}\tallele{len(lines)}\t{reference[edit.start : edit.end]}\t{edit.alt}"
                f"\t.\tPASS\t{info}\tGT\t{genotypes}"
            )
    path.write_text("\n".join(lines) + "\n")
    pysam.tabix_index(str(path), preset="vcf", force=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=reads.PLATFORMS)
    parser.add_argument("depth", type=float, help="of each diploid sample")
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--haplotype", action="append", metavar="VCF:INDEX", help="a phased VCF and 0 or 1; may repeat")
    parser.add_argument("--region", type=int, nargs=2, default=(55_000_000, 62_965_000), help="on chromosome 20")
    args = parser.parse_args()
    output_directory, (start, end), preset = args.output_directory, args.region, PRESETS[args.platform]
    output_directory.mkdir(parents=True, exist_ok=True)
    rng, reference = np.random.default_rng(args.seed), load_reference("GRCh37_chr20.fa.gz")
    genomes.write_fasta(output_directory / "ref.fa", {CONTIG: reference})
    run_shell(f"samtools faidx ref.fa; minimap2 -x {preset} -d ref.mmi ref.fa", output_directory)

    haplotypes = args.haplotype or DEFAULT_HAPLOTYPES
    indels: list[HaplotypeIndel] = []
    for haplotype_index, haplotype in enumerate(haplotypes):
        vcf, _, genotype_index = haplotype.rpartition(":")
        variants = genomes.read_variants(Path(vcf), CONTIG, start, end)
        sequence, edits = genomes.build_haplotype(reference, start, end, variants, int(genotype_index))
        indels += [
            (edit, haplotype_index)
            for edit in edits
            if abs(edit.length_change) >= MIN_INDEL_LENGTH and start + REGION_MARGIN < edit.start < end - REGION_MARGIN
        ]
        with (output_directory / "reads.fq").open("wb") as fastq:
            reads.simulate_reads(rng, sequence, args.depth / 2, reads.PLATFORMS[args.platform], fastq)
        run_shell(
            f"minimap2 -t2 -Y -ax {preset} ref.mmi reads.fq | samtools sort -l1 -o haplotype{haplotype_index}.bam",
            output_directory,
        )

    samples = {f"s{a}{b}": (a, b) for a, b in itertools.combinations(range(len(haplotypes)), 2)}
    for sample, (a, b) in samples.items():
        run_shell(
            f"samtools merge -u - haplotype{a}.bam haplotype{b}.bam"
            f" | samtools addreplacerg -r 'ID:1' -r 'SM:{sample}' -O bam,level=1 -o {sample}.bam -;"
            f" samtools index {sample}.bam",
            output_directory,
        )
    run_shell("rm reads.fq ref.mmi haplotype*.bam", output_directory)
    write_catalogue(output_directory / "truth.vcf", reference, indels, samples)


if __name__ == "__main__":
    main()
