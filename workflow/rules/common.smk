"""Validates the settings and the sample sheet, and defines the input functions."""

import argparse
import shlex
import sys
from pathlib import Path

SCRIPTS = Path(workflow.basedir) / "scripts"
sys.path.insert(0, str(SCRIPTS))
import sheet

unknown_settings = set(config) - {"samples", "out", "reference", "options", "shard_rows", "genotype"}
if unknown_settings or "samples" not in config:
    raise WorkflowError(
        (f"there is no setting {', '.join(sorted(unknown_settings))}; " if unknown_settings else "")
        + "give --config samples=SHEET, and optionally out, reference, options, shard_rows and genotype"
    )
try:
    CALL_SETS = {call_set.name: call_set for call_set in sheet.read_sheet(Path(config["samples"]))}
except sheet.SheetError as error:
    raise WorkflowError(str(error)) from None

FILTER_OPTIONS = shlex.split(str(config.get("options", "")))
for option in FILTER_OPTIONS:
    if option.startswith(("--min-callers", "--stats", "--output", "--regions", "-o", "-O", "-W", "-r", "-R")):
        raise WorkflowError(f"{option} cannot be applied to each shard separately; remove it from options")
GENOTYPE = str(config.get("genotype", True)).lower()
if GENOTYPE not in ("true", "false"):
    raise WorkflowError(f"genotype={GENOTYPE} is not valid; write true or false")
if GENOTYPE == "true" and "--genotype" not in FILTER_OPTIONS:
    FILTER_OPTIONS.append("--genotype")
# The report assigns reads to alleles again, so it needs the options that affect the assignment.
report_parser = argparse.ArgumentParser(allow_abbrev=False)
for name in ("--ploidy", "--normal", "--min-af", "--model"):
    report_parser.add_argument(name, action="append", default=[])
REPORT_OPTIONS = ["--genotype"] * ("--genotype" in FILTER_OPTIONS) + [
    f"--{name.replace('_', '-')}={value}"
    for name, values in vars(report_parser.parse_known_args(FILTER_OPTIONS)[0]).items()
    for value in values
]
MIN_SHARD_RECORDS = str(config.get("shard_rows", 20_000))
if not MIN_SHARD_RECORDS.isdecimal():
    raise WorkflowError(f"shard_rows={MIN_SHARD_RECORDS} is not a number of records; write one such as 20000")

OUT = str(config.get("out", "results"))
# In the order of the sheet, which becomes that of the genotyped columns.
BAMS = list(dict.fromkeys((call_set.sample, str(call_set.bam)) for call_set in CALL_SETS.values()))
VCFS = sorted((call_set.sample, str(call_set.vcf)) for call_set in CALL_SETS.values())
REFERENCE = [config["reference"]] if "reference" in config else []
READ_FILES = [bam for _, bam in BAMS] + REFERENCE
READ_OPTIONS = [f"--bam={sample}={bam}" for sample, bam in BAMS] + [f"--reference={path}" for path in REFERENCE]
PREPARED_VCFS = [f"{OUT}/calls/{name}.vcf.gz" for name in CALL_SETS]
CHECK_ARGUMENTS = [
    argument
    for file_type, files in (("bam", BAMS), ("vcf", VCFS))
    for sample, path in files
    for argument in (file_type, sample, path)
]
MERGE_ARGUMENTS = [
    argument
    for call_set, path in zip(CALL_SETS.values(), PREPARED_VCFS)
    for argument in (call_set.sample, call_set.caller, path)
]


def list_scored_shards(wildcards):
    shard_count = len(list(Path(checkpoints.split.get().output[0]).glob("*.tsv")))
    return [f"{OUT}/scored/{index}.vcf" for index in range(shard_count)]
