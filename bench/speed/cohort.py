#!/usr/bin/env python3
"""Times cohorts of two sizes with the same distinct alleles, and prints the cohort table of docs/benchmarks.md.

The samples reuse three subsamples of the reads of a case from bench/accuracy/make_case.py, and each sample has a call
for a third of the alleles.
"""

import argparse
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import measure_command, print_result, run_shell

BAM_COUNT = 3
FLANK_LENGTH = 100_000
CARRIER_COLUMN, MISSING_COLUMN = "0/1:60:15:15", "./.:.:.:."


def write_bams(case: Path, records: list[list[str]]) -> None:
    region = f"{records[0][0]}:{max(int(records[0][1]) - FLANK_LENGTH, 1)}-{int(records[-1][1]) + FLANK_LENGTH}"
    for index in range(BAM_COUNT):
        subsample = f"--subsample 0.8 --subsample-seed {index}"
        run_shell(f"samtools view {subsample} -o {index}.bam '{case}/reads.bam' {region}; samtools index {index}.bam")


def format_records(records: list[list[str]], sample_count: int, is_collapsed: bool) -> Iterator[str]:
    """Yields one line for each allele if `is_collapsed`, else one for each call, as `bcftools merge -m id` does."""
    for record_index, record in enumerate(records):
        carriers = range(record_index % BAM_COUNT, sample_count, BAM_COUNT)
        for group in [list(carriers)] if is_collapsed else [[carrier] for carrier in carriers]:
            columns = [MISSING_COLUMN] * sample_count
            for carrier in group:
                columns[carrier] = CARRIER_COLUMN
            yield "\t".join([*record[:2], f"{record[2]}.{group[0]}", *record[3:8], "GT:GQ:DR:DV", *columns]) + "\n"


def write_cohort(header: str, records: list[list[str]], sample_count: int, is_collapsed: bool) -> None:
    samples = [f"sample{index}" for index in range(sample_count)]
    Path("bams.tsv").write_text("".join(f"{name}\t{index % BAM_COUNT}.bam\n" for index, name in enumerate(samples)))
    *meta_lines, column_line = header.splitlines()
    with open("cohort.vcf", "w") as output:
        print(*meta_lines, "\t".join(column_line.split("\t")[:9] + samples), sep="\n", file=output)
        output.writelines(format_records(records, sample_count, is_collapsed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--alleles", type=int, default=100, help="the number of the case's records to use")
    parser.add_argument("--samples", type=int, default=1000, help="the size of the larger cohort")
    arguments = parser.parse_args()
    case = arguments.case.resolve()
    header, lines = (run_shell(f"bcftools view {option} '{case}/merged.vcf.gz'") for option in ("-h", "-H"))
    records = [line.split("\t") for line in lines.splitlines()[: arguments.alleles]]
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        write_bams(case, records)
        for layout, is_collapsed in (("one record for each call", False), ("one record for each allele", True)):
            baseline = None
            for sample_count in (arguments.samples // 10, arguments.samples):
                write_cohort(header, records, sample_count, is_collapsed)
                usage = measure_command("svpipe --threads 1 --bam-list bams.tsv cohort.vcf", 1)
                job = f"{sample_count:,} samples, {layout} ({Path('cohort.vcf').stat().st_size / 1e6:.1f} MB)"
                print_result(job, usage, "a tenth of the samples" if baseline else "", baseline)
                baseline = usage


if __name__ == "__main__":
    main()
