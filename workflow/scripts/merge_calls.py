"""Merges the outputs of prepare_calls.py into one sorted VCF, with a column for each and every record unfused.

Usage: merge_calls.py SAMPLE CALLER VCF [SAMPLE CALLER VCF]...

The layout is that of `bcftools merge -m id --force-samples`, which is not used because it opens all inputs at once and
drops the records that an index query misses (POS 0, or over 2^31). Here one input is open at a time, and `sort` merges
its temporary files in groups.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import vcf_text

SORT_COMMAND = ["sort", "--stable", "--buffer-size=500M", "--field-separator=\t", "--key=1,1n", "--key=2,2n"]


def merge_headers(paths: list[Path]) -> dict[tuple[bytes, bytes], bytes]:
    """Returns the first `##` line for each key and ID, but the highest VCF version, and Float instead of Integer."""
    lines: dict[tuple[bytes, bytes], bytes] = {}
    for path in paths:
        for line in vcf_text.read_header(path)[:-1]:
            key = vcf_text.parse_header_key(line)
            first_line = lines.setdefault(key, line)
            if key[0] == b"fileformat":
                lines[key] = max(first_line, line)
            elif b",Type=Float" in line:
                lines[key] = first_line.replace(b",Type=Integer", b",Type=Float", 1)
    return lines


def name_columns(samples: list[bytes]) -> list[bytes]:
    """Prefixes a repeated sample with its column number, as in `2:mother`."""
    first_numbers: dict[bytes, int] = {}
    return [
        sample if first_numbers.setdefault(sample, number) == number else b"%d:%b" % (number, sample)
        for number, sample in enumerate(samples, 1)
    ]


def read_records(path: Path, id_prefix: bytes) -> Iterator[list[bytes]]:
    """Yields the fields of each record, with `id_prefix` before its ID and the IDs of its mates."""

    def prefix_mate_ids(match: re.Match[bytes]) -> bytes:
        return match[1] + b",".join(name if name == b"." else id_prefix + name for name in match[2].split(b","))

    for line in vcf_text.read_lines(path):
        if not line.startswith(b"#"):
            fields = line.split(b"\t")
            fields[2] = id_prefix + fields[2]
            fields[7] = vcf_text.MATE_FIELD.sub(prefix_mate_ids, fields[7])
            yield fields


def sort_lines(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Sorts by the first two fields, which are integers, in bounded memory."""
    environment = os.environ | {"LC_ALL": "C"}
    with subprocess.Popen(SORT_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as sorter:
        assert sorter.stdin and sorter.stdout
        try:
            with sorter.stdin:
                sorter.stdin.writelines(line + b"\n" for line in lines)
        except BrokenPipeError:
            pass  # The exit status of `sort` is reported below.
        yield from (line.removesuffix(b"\n") for line in sorter.stdout)
    if sorter.returncode:
        raise SystemExit("cannot sort the records; set TMPDIR to a directory with space for all uncompressed VCFs")


def merge_calls(samples: list[str], callers: list[str], paths: list[Path]) -> None:
    output = sys.stdout.buffer
    header = merge_headers(paths)
    column_line = b"\t".join([vcf_text.FIXED_COLUMNS, *name_columns([sample.encode() for sample in samples])])
    output.writelines(line + b"\n" for line in [*header.values(), column_line])

    contig_ranks = {name: rank for rank, (key, name) in enumerate(header) if key == b"contig"}
    id_prefixes = [b"%b.%d." % (re.sub(r"\W", "_", caller).encode(), index) for index, caller in enumerate(callers)]
    keyed_records = (
        b"%d\t%b\t%d\t%b" % (contig_ranks[fields[0]], fields[1], column_index, b"\t".join(fields))
        for column_index, path in enumerate(paths)
        for fields in read_records(path, id_prefixes[column_index])
    )
    for line in sort_lines(keyed_records):
        _, _, column_index, *fixed_fields, sample_values = line.split(b"\t")
        empty_column = b"\t" + b":".join(b"./." if key == b"GT" else b"." for key in fixed_fields[8].split(b":"))
        before, after = empty_column * int(column_index), empty_column * (len(paths) - 1 - int(column_index))
        output.write(b"%b%b\t%b%b\n" % (b"\t".join(fixed_fields), before, sample_values, after))


if __name__ == "__main__":
    merge_calls(sys.argv[1::3], sys.argv[2::3], [Path(path) for path in sys.argv[3::3]])
