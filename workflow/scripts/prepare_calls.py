"""Prepares one caller's VCF for the merge: unique IDs, a complete header, and one sample column, named SAMPLE.

Usage: prepare_calls.py VCF SAMPLE
"""

import re
import sys
from collections import Counter
from pathlib import Path

import vcf_text


def find_sample_column(path: Path, column_names: list[bytes], sample: bytes) -> int:
    if len(column_names) > 1 and sample not in column_names:
        raise SystemExit(
            f"{path}: none of its sample columns is named {sample.decode()}; select one with `bcftools view -s`"
        )
    return 9 + (column_names.index(sample) if len(column_names) > 1 else 0)


def update_allele_counts(record: list[bytes]) -> None:
    """Recomputes INFO/AC and INFO/AN, where present, from the record's one sample column."""
    genotype = record[9].partition(b":")[0] if record[8].partition(b":")[0] == b"GT" else b""
    alleles = re.findall(rb"\d+", genotype)
    alt_counts = (b"%d" % alleles.count(b"%d" % index) for index in range(1, record[4].count(b",") + 2))
    updated = {b"AC": b"AC=" + b",".join(alt_counts), b"AN": b"AN=%d" % len(alleles)}
    record[7] = b";".join(updated.get(field.partition(b"=")[0], field) for field in record[7].split(b";"))


def make_missing_definitions(header: list[bytes], records: list[list[bytes]]) -> list[bytes]:
    """Returns header lines for the contigs and keys that `records` use and `header` lacks, which bcftools rejects."""
    attributes_by_key: dict[tuple[bytes, bytes], bytes] = {(b"FORMAT", b"GT"): b",Number=1,Type=String"}
    for record in records:
        attributes_by_key[b"contig", record[0]] = b""
        attributes_by_key |= {(b"FILTER", name): b"" for name in record[6].split(b";")}
        attributes_by_key |= {(b"FORMAT", name): b",Number=1,Type=String" for name in record[8].split(b":")}
        for name, has_value, _ in (field.partition(b"=") for field in record[7].split(b";")):
            attributes_by_key[b"INFO", name] = (
                b",Number=1,Type=" + (b"Integer" if name in (b"END", b"SVLEN") else b"String")
                if has_value
                else b",Number=0,Type=Flag"
            )
    declared = set(map(vcf_text.parse_header_key, header))
    return [
        b"##%b=<ID=%b%b%b>" % (section, name, attributes, b"" if section == b"contig" else b',Description=""')
        for (section, name), attributes in attributes_by_key.items()
        if (section, name) not in declared and name not in (b"", b".", b"PASS")
    ]


def prepare_calls(path: Path, sample: bytes) -> None:
    header: list[bytes] = []
    records: list[list[bytes]] = []
    column_names: list[bytes] = []
    column_index = 9
    for line_number, line in enumerate(vcf_text.read_lines(path), 1):
        fields = line.split(b"\t")
        if line.startswith(b"##"):
            header.append(line)
        elif line.startswith(b"#"):
            column_names = fields[9:]
            column_index = find_sample_column(path, column_names, sample)
        elif len(fields) < 8 or not fields[1].isdigit():
            raise SystemExit(f"{path}:{line_number}: this is not a VCF record; repair or remove the line")
        else:
            has_column = len(fields) > column_index
            records.append(fields[:8] + ([fields[8], fields[column_index]] if has_column else [b"GT", b"./."]))
    if not header:
        raise SystemExit(f"{path}: it is empty or has no VCF header; regenerate it")

    id_counts = Counter(record[2] for record in records)
    for record_number, record in enumerate(records, 1):
        is_unique = id_counts[record[2]] == 1 and record[2] != b"."
        record[2] = record[2].replace(b";", b"_") if is_unique else b"row%d" % record_number
        if len(column_names) > 1:
            update_allele_counts(record)
    header += [*make_missing_definitions(header, records), vcf_text.FIXED_COLUMNS + b"\t" + sample]
    sys.stdout.buffer.writelines(line + b"\n" for line in [*header, *map(b"\t".join, records)])


if __name__ == "__main__":
    prepare_calls(Path(sys.argv[1]), sys.argv[2].encode())
