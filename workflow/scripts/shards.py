"""Divides a sorted VCF into regions with similar record counts, and joins the VCFs scored in those regions.

Usage: shards.py split VCF MIN_RECORD_COUNT DIRECTORY, or shards.py join SHARD...
"""

import itertools
import sys
from pathlib import Path

import vcf_text


def write_regions(path: Path, min_record_count: int, output_directory: Path) -> None:
    """Writes one file for `svpipe -R` for each shard. Every POS is in the regions of exactly one shard."""
    output_directory.mkdir(parents=True, exist_ok=True)
    shard_indexes = itertools.count()
    # The first and last POS on each contig of the current shard.
    regions: dict[bytes, tuple[int, int]] = {}
    contig_by_normalized_name: dict[bytes, bytes] = {}
    record_count, previous_position = 0, (b"", 0)

    def write_shard() -> None:
        lines = (b"%s\t%d\t%d\n" % (contig, *interval) for contig, interval in regions.items())
        (output_directory / f"{next(shard_indexes)}.tsv").write_bytes(b"".join(lines))

    for line in vcf_text.read_lines(path):
        if line.startswith(b"#"):
            continue
        contig, text, _ = line.split(b"\t", 2)
        # A region that starts at 1 includes POS 0.
        position = max(int(text), 1)
        normalized_name = contig.upper().removeprefix(b"CHR")
        alias = contig_by_normalized_name.setdefault(b"MT" if normalized_name == b"M" else normalized_name, contig)
        if alias != contig:
            raise SystemExit(
                f"{path}: the callers name one contig both {alias.decode()} and {contig.decode()}; "
                "give it one name with `bcftools annotate --rename-chrs`"
            )
        if (contig, position) != previous_position and record_count >= max(min_record_count, 1):
            write_shard()
            regions, record_count = {}, 0
        regions[contig] = regions.get(contig, (position, position))[0], position
        record_count, previous_position = record_count + 1, (contig, position)
    write_shard()


def join_shards(shards: list[Path]) -> None:
    for shard in shards:
        lines = vcf_text.read_lines(shard)
        sys.stdout.buffer.writelines(line + b"\n" for line in lines if shard == shards[0] or not line.startswith(b"#"))


if __name__ == "__main__":
    if sys.argv[1] == "split":
        write_regions(Path(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
    else:
        join_shards([Path(name) for name in sys.argv[2:]])
