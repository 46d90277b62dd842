#!/usr/bin/env python3
"""Build one benchmark case: reads.bam, ref.fa, truth.vcf.gz, each caller's VCF and their merge."""

from __future__ import annotations

import argparse
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import genomes
import numpy as np
import pysam
import reads

DATA = Path(os.environ.get("SVPIPE_DATA", "data")).resolve()  # bench/README.md lists what it holds
CONTIG, DONOR = "20", "X"
ECOLI_NATIVE_SV_POSITIONS = [257_000, 1_096_000, 1_298_000, 1_871_000, 1_970_000]
PRESETS = {"hifi": "map-hifi", "ont": "map-ont", "clr": "map-pb", "ecoli": "map-pb", "illumina": "sr"}
CUTESV_PARAMETERS = {  # bias and ratio for INS, then DEL, as cuteSV's README advises
    "hifi": (1000, 0.9, 1000, 0.5),
    "ont": (100, 0.3, 100, 0.3),
    "clr": (100, 0.3, 200, 0.5),
    "ecoli": (100, 0.3, 200, 0.5),
}


def run_shell(command: str, cwd: Path) -> None:
    with (cwd / "log.txt").open("a") as log:
        if subprocess.run(["bash", "-euo", "pipefail", "-c", command], cwd=cwd, stdout=log, stderr=log).returncode:
            raise SystemExit(f"failed, see {cwd / 'log.txt'}: {command}")


def load_reference(name: str) -> str:
    return next(pysam.FastxFile(str(DATA / "reference" / name))).sequence.upper()


def make_human_case(args: argparse.Namespace, output_directory: Path) -> None:
    rng = np.random.default_rng(args.seed)
    contigs = {CONTIG: load_reference("GRCh37_chr20.fa.gz"), DONOR: load_reference("GRCh37_chrX_1-70M.fa.gz")}
    ref, donor = contigs.values()
    start, end = args.region
    edits = genomes.read_variants(args.variants, CONTIG, start, end)
    edits += genomes.spike_in_variants(
        rng, ref, donor, start, end, *(([], genomes.LARGE_SPIKE_INS) if args.large else (edits, genomes.SPIKE_INS))
    )
    haplotypes = (
        genomes.build_haplotype(ref, start, end, edits, 0),
        genomes.build_haplotype(ref, start, end, [] if args.fraction else edits, 1),
    )
    sequences, applied = [haplotype[0] for haplotype in haplotypes], [haplotype[1] for haplotype in haplotypes]
    genomes.write_fasta(output_directory / "ref.fa", contigs)
    genomes.write_truth(
        output_directory / "truth.vcf", contigs, genomes.make_truth_records(CONTIG, DONOR, ref, applied)
    )
    (output_directory / "regions.bed").write_text(f"{CONTIG}\t{start + 50_000}\t{end - 50_000}\n")
    molecules = [
        *sequences,
        *(donor[e.source[0] - 50_000 : e.source[1] + 50_000] for e in edits if e.source for _ in sequences),
    ]
    if args.platform == "illumina":
        genomes.write_fasta(output_directory / "sample.fa", {f"m{i}": seq for i, seq in enumerate(molecules)})
        run_shell(
            f"art_illumina -ss HS25 -p -l 150 -m 450 -s 90 -f {args.depth / 2} -rs {args.seed} -na -q -i sample.fa -o reads",
            output_directory,
        )
        return
    with (output_directory / "reads.fq").open("wb") as fastq:
        allele_fraction = args.fraction or 0.5
        for molecule, fraction in zip(molecules, itertools.cycle((allele_fraction, 1 - allele_fraction))):
            reads.simulate_reads(rng, molecule, args.depth * fraction, reads.PLATFORMS[args.platform], fastq)


def make_ecoli_case(args: argparse.Namespace, output_directory: Path) -> None:
    rng = np.random.default_rng(args.seed)
    ref, records = genomes.edit_reference(rng, load_reference("ecoli_K12.fa.gz"), "ecoli", ECOLI_NATIVE_SV_POSITIONS)
    genomes.write_fasta(output_directory / "ref.fa", {"ecoli": ref})
    genomes.write_truth(output_directory / "truth.vcf", {"ecoli": ref}, records)
    (output_directory / "regions.bed").write_text(
        "".join(f"ecoli\t{record[1] - 4_000}\t{record[1] + 6_000}\n" for record in records)
    )
    with (output_directory / "reads.fq").open("w") as fastq:
        for read in pysam.FastxFile(str(DATA / "reads" / "ecoli_K12_clr.fa.gz")):
            if rng.random() < args.depth / 30:
                fastq.write(f"@{read.name}\n{read.sequence}\n+\n{'!' * len(read.sequence)}\n")


def get_caller_commands(platform: str) -> dict[str, str]:
    """Each command writes raw.vcf. cuteSV and SVIM need only 2 reads, so that a filter can raise recall."""
    if platform == "illumina":
        return {
            "delly": "delly call -g ref.fa reads.bam > raw.vcf",
            "dysgu": "dysgu run --clean -p 2 ref.fa work reads.bam > raw.vcf",
        }
    tuning = (
        "--max_cluster_bias_INS {} --diff_ratio_merging_INS {} --max_cluster_bias_DEL {} --diff_ratio_merging_DEL {}"
    )
    return {
        "sniffles": "sniffles -i reads.bam --reference ref.fa -v raw.vcf -t 2 --all-contigs --allow-overwrite",
        "cutesv": f"mkdir work; cuteSV reads.bam ref.fa raw.vcf work -t 2 -s 2 --genotype {tuning.format(*CUTESV_PARAMETERS[platform])}",
        "svim": "svim alignment work reads.bam ref.fa; bcftools view -i 'SUPPORT>=2' work/variants.vcf > raw.vcf",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=PRESETS)
    parser.add_argument("depth", type=float)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--variants", type=Path, default=DATA / "truth" / "HG002_allvariants_lifted_GRCh37_20.vcf.gz")
    parser.add_argument(
        "--region", type=int, nargs=2, default=(40_000_000, 62_965_000), help="on chromosome 20; 4 Mb or more"
    )
    parser.add_argument("--large", action="store_true", help="spike in events of 80 to 400 kb instead")
    parser.add_argument(
        "--fraction", type=float, help="long reads: the allele fraction of one haplotype; the rest is the reference"
    )
    args = parser.parse_args()
    output_directory = args.out
    output_directory.mkdir(parents=True, exist_ok=True)
    if not (output_directory / "reads.bam.bai").exists():
        (make_ecoli_case if args.platform == "ecoli" else make_human_case)(args, output_directory)
        run_shell(
            f"samtools faidx ref.fa; minimap2 -t2 -Y -ax {PRESETS[args.platform]} -R '@RG\\tID:1\\tSM:sample1' ref.fa reads*.fq"
            " | samtools sort -m2G -o reads.bam; samtools index reads.bam; rm -f reads*.fq sample.fa",
            output_directory,
        )
    commands = get_caller_commands(args.platform)
    for name, command in commands.items():
        shutil.rmtree(output_directory / "work", ignore_errors=True)
        run_shell(
            f"{command}; bcftools reheader -f ref.fa.fai raw.vcf | bcftools sort -Oz -o {name}.vcf.gz;"
            f" bcftools index -ft {name}.vcf.gz; rm -rf raw.vcf work",
            output_directory,
        )
    inputs = " ".join(f"{name}.vcf.gz" for name in commands)
    run_shell(
        f"bcftools merge -m id --force-samples {inputs} -Oz -o merged.vcf.gz; bcftools index -ft merged.vcf.gz",
        output_directory,
    )


if __name__ == "__main__":
    main()
