#!/usr/bin/env python3
"""Genotype the catalogue of a make_cohort.py case in every sample, and count wrong genotypes. Prints one JSON line."""

from __future__ import annotations

import argparse
import gzip
import json
import re
import shlex
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pysam

Dosages = dict[tuple[str, str], int | None]  # (record ID, sample) to the ALT count; None is a missing genotype
PEER_COMMANDS = {
    "kanpig": "kanpig gt -i {sites} -r {bam} -f {reference} --sizemin 40 -o {output}",
    "sniffles": "sniffles -i {bam} --genotype-vcf {sites} --reference {reference} -v {output}"
    " -t 1 --all-contigs --allow-overwrite",
    "cutefc": "rm -rf work; mkdir work; cuteFC {bam} {reference} {output} work -Ivcf {sites} -t 1 -l 40",
}


def read_dosages(vcf: Path, key_prefix: str, samples: list[str], min_gq: int) -> Dosages:
    """Reads the FORMAT keys `key_prefix`GT and `key_prefix`GQ. A genotype with a GQ below `min_gq` is missing."""
    dosages: Dosages = {}
    for fields in (line.split("\t") for line in vcf.read_text().splitlines() if not line.startswith("#")):
        record_id, filters, format_keys = fields[2], fields[6], fields[8].split(":")
        for sample, column in zip(samples, fields[9:]):
            values = dict(zip(format_keys, column.split(":")))
            genotype, quality = values.get(f"{key_prefix}GT", "."), values.get(f"{key_prefix}GQ", ".")
            if "Redundant" in filters:  # The representative record has the ALT count.
                dosages[record_id, sample] = 0
            elif "." in genotype or (0 if quality == "." else float(quality)) < min_gq:
                dosages[record_id, sample] = None
            else:
                dosages[record_id, sample] = genotype.count("1")
    return dosages


def write_sites(truth: Path, path: Path, samples: list[str]) -> None:
    """Copies `truth` to `path` without LOCUS and UNAMBIGUOUS, and with a missing genotype for each of `samples`."""
    with gzip.open(truth, "rt") as lines, path.open("w") as output:
        for line in lines:
            fields = re.sub(r";LOCUS=\d+(;UNAMBIGUOUS)?", "", line).rstrip("\n").split("\t")[:9]
            if not line.startswith("##"):
                fields += samples if line.startswith("#") else ["./."] * len(samples)
            output.write("\t".join(fields) + "\n")


def run_genotyper(args: argparse.Namespace, samples: list[str], working_directory: Path) -> Dosages:
    """Runs svpipe once on all `samples`, or a tool of PEER_COMMANDS once for each."""
    tool, case = args.tool, args.case.resolve()
    sites, output = working_directory / "sites.vcf", working_directory / "output.vcf"
    if tool not in PEER_COMMANDS:
        write_sites(case / "truth.vcf.gz", sites, samples)
        options = [f"--bam={sample}={case}/{sample}.bam" for sample in samples] + ["--genotype"] * args.genotype
        subprocess.run([tool, *options, "-o", output, sites], check=True)
        return read_dosages(output, "" if args.genotype else "SVP_", samples, args.min_gq)
    dosages: Dosages = {}
    for sample in samples:
        write_sites(case / "truth.vcf.gz", sites, [sample])
        paths = {"sites": sites, "bam": case / f"{sample}.bam", "reference": case / "ref.fa", "output": output}
        command = PEER_COMMANDS[tool].format_map({name: shlex.quote(str(path)) for name, path in paths.items()})
        subprocess.run(command, shell=True, cwd=working_directory, check=True, capture_output=True)
        dosages |= read_dosages(output, "", [sample], args.min_gq)
    return dosages


def count_errors(records: list[pysam.VariantRecord], dosages: Dosages) -> Counter[str]:
    loci: dict[int, list[pysam.VariantRecord]] = defaultdict(list)
    for record in records:
        loci[record.info["LOCUS"]].append(record)
    counts: Counter[str] = Counter()
    for locus in loci.values():
        length_changes = [len(record.alts[0]) - len(record.ref) for record in locus]
        for sample in locus[0].samples:
            expected = [sum(record.samples[sample]["GT"]) for record in locus]
            actual = [dosages.get((record.id, sample)) for record in locus]
            if locus[0].info.get("UNAMBIGUOUS"):
                counts["genotypes"] += len(locus)
                counts["genotype_errors"] += sum(a != e for a, e in zip(actual, expected))
                counts["missing_genotypes"] += actual.count(None)
                counts["false_carriers"] += sum(bool(a) and not e for a, e in zip(actual, expected))
            else:  # Several sets of records describe one haplotype, so only the summed length change is compared.
                length_error = sum(((a or 0) - e) * change for a, e, change in zip(actual, expected, length_changes))
                expected_length = sum(e * abs(change) for e, change in zip(expected, length_changes))
                counts["complex_loci"] += 1
                counts["complex_locus_errors"] += abs(length_error) > max(49, 0.05 * expected_length)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--tool", default="svpipe", help=f"the path of svpipe, or one of {', '.join(PEER_COMMANDS)}")
    parser.add_argument("--genotype", action="store_true", help="run svpipe with --genotype, and score GT, not SVP_GT")
    parser.add_argument("--min-gq", type=int, default=0, help="a genotype with a lower GQ is missing")
    args = parser.parse_args()
    truth = pysam.VariantFile(str(args.case / "truth.vcf.gz"))
    with tempfile.TemporaryDirectory() as working_directory:
        dosages = run_genotyper(args, list(truth.header.samples), Path(working_directory))
    counts = count_errors(list(truth), dosages)
    print(json.dumps({"errors": counts["genotype_errors"] + counts["complex_locus_errors"], **counts}))


if __name__ == "__main__":
    main()
