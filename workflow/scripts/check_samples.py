"""Detects sample swaps: a file that is listed for one sample, but whose header names another sample of the sheet.

Usage: check_samples.py bam|vcf SAMPLE FILE [bam|vcf SAMPLE FILE]...
"""

import re
import subprocess
import sys
from pathlib import Path

import vcf_text


def read_bam_samples(path: Path) -> list[bytes]:
    """Returns the SM of each read group of a BAM or CRAM."""
    result = subprocess.run(["htsfile", "--header-only", "--", path], stdout=subprocess.PIPE, check=False)
    if result.returncode:
        raise SystemExit(f"{path}: cannot read its header; list a BAM or CRAM in the sheet's bam column")
    return re.findall(rb"(?m)^@RG\b.*?\tSM:([^\t\r\n]+)", result.stdout)


def read_vcf_samples(path: Path) -> list[bytes]:
    return [name for line in vcf_text.read_header(path) if not line.startswith(b"##") for name in line.split(b"\t")[9:]]


def find_sample_swaps(file_types: list[str], samples: list[str], paths: list[Path]) -> list[str]:
    """Returns a message for each swap. Letter case is ignored, as it never distinguishes the samples of a sheet."""
    sheet_samples = {sample.lower() for sample in samples}
    messages = []
    for file_type, sample, path in zip(file_types, samples, paths, strict=True):
        read_samples, field, program = {
            "bam": (read_bam_samples, "@RG SM", "samtools"),
            "vcf": (read_vcf_samples, "column", "bcftools"),
        }[file_type]
        names = [name.decode(errors="replace") for name in read_samples(path)]
        matches = {name.lower(): name for name in names if name.lower() in sheet_samples}
        # A multi-sample file is valid for each sample that it names.
        if matches and sample.lower() not in matches:
            messages.append(
                f"{path}: it is listed for {sample}, but its {field} is {', '.join(matches.values())}; "
                f"correct the sheet, or the file with `{program} reheader`"
            )
    return messages


if __name__ == "__main__":
    if swaps := find_sample_swaps(sys.argv[1::3], sys.argv[2::3], [Path(path) for path in sys.argv[3::3]]):
        raise SystemExit("\n".join(swaps))
