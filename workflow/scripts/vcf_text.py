"""Minimal VCF parsing, on bytes, so that the rest of a record is unchanged."""

import itertools
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

FIXED_COLUMNS = b"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"
MATE_FIELD = re.compile(rb"((?:^|;)(?:MATEID|MATE_ID|PARID)=)([^;]+)")


def read_lines(path: Path) -> Iterator[bytes]:
    """Yields the non-blank lines of a VCF, compressed or not, or of a BCF."""
    command = ["bcftools", "view"] if path.suffix.lower() == ".bcf" else ["gzip", "-dcf"]
    with subprocess.Popen([*command, "--", path], stdout=subprocess.PIPE) as reader:
        yield from (line.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n") for line in reader.stdout or () if line.strip())
    if reader.returncode:
        raise SystemExit(f"{path}: the file is truncated or corrupt; copy or regenerate it")


def read_header(path: Path) -> list[bytes]:
    return list(itertools.takewhile(lambda line: line.startswith(b"#"), read_lines(path)))


def parse_header_key(line: bytes) -> tuple[bytes, bytes]:
    """Returns the key and ID of a `##` line, such as (INFO, END). The ID is empty if the line has none."""
    key, _, value = line.removeprefix(b"##").partition(b"=")
    match = re.match(rb"<(?:[^\"]*,)?ID=([^,>]+)", value)
    return key, match[1] if match else b""
