"""Simulated loci with one SV per contig, for benchmarks that write their alignments without an aligner."""

from __future__ import annotations

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pysam

INFO_TYPES = {"SVTYPE": "String", "SVLEN": "Integer", "END": "Integer", "SVCLAIM": "String"}


@dataclass(frozen=True)
class Locus:
    """An SV that starts after the first `flank_length` bases of `contig`. A BND joins `contig` to `mate_contig`."""

    contig: str
    sv_type: str
    size: int
    flank_length: int
    dosage: int  # number of haplotypes with the SV: 0, 1 or 2

    @property
    def end(self) -> int:
        return self.flank_length + (0 if self.sv_type in ("INS", "BND") else self.size)

    @property
    def mate_contig(self) -> str:
        return f"{self.contig}_mate"

    @property
    def contig_lengths(self) -> dict[str, int]:
        names = [self.contig, self.mate_contig] if self.sv_type == "BND" else [self.contig]
        return dict.fromkeys(names, self.end + self.flank_length)


def make_parser(description: str | None, default_count: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--svpipe", default="svpipe")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=default_count, help="number of SVs in each of the two classes")
    parser.add_argument("--output-directory", type=Path, help="keeps the BAM and VCF files there")
    return parser


@contextmanager
def open_output_directory(path: Path | None) -> Iterator[Path]:
    """Yields `path` after creating it, or a temporary directory if `path` is None."""
    if path:
        path.mkdir(parents=True, exist_ok=True)
        yield path
    else:
        with tempfile.TemporaryDirectory() as temporary_directory:
            yield Path(temporary_directory)


def get_contig_lengths(loci: list[Locus]) -> dict[str, int]:
    return {name: length for locus in loci for name, length in locus.contig_lengths.items()}


def write_calls(path: Path, loci: list[Locus], extra_info: str = "") -> None:
    """Writes one record per locus, with the contig as its ID and `extra_info` appended to INFO."""
    lines = ["##fileformat=VCFv4.2"]
    lines += [f"##contig=<ID={name},length={length}>" for name, length in get_contig_lengths(loci).items()]
    lines += [f'##INFO=<ID={key},Number=1,Type={name},Description="{key}">' for key, name in INFO_TYPES.items()]
    lines.append("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO")
    for locus in loci:
        alt, extent = f"<{locus.sv_type}>", f";SVLEN={locus.size};END={locus.end}"
        if locus.sv_type == "BND":
            alt, extent = f"N[{locus.mate_contig}:{locus.flank_length + 1}[", ""
        info = f"SVTYPE={locus.sv_type}{extent}{extra_info}"
        lines.append(f"{locus.contig}\t{locus.flank_length}\t{locus.contig}\tN\t{alt}\t.\tPASS\t{info}")
    path.write_text("\n".join(lines) + "\n")


def run_svpipe(svpipe: str, calls: Path, output: Path, *options: str) -> list[pysam.VariantRecord]:
    """Returns the records of `output`, which are in the order of `calls`."""
    subprocess.run([svpipe, "--threads", "1", *options, "-o", output, calls], check=True)
    with pysam.VariantFile(str(output)) as records:
        return list(records)
