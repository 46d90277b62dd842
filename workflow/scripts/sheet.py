"""The sample sheet: one line for each caller's VCF of each sample."""

import csv
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

COLUMNS = ("sample", "bam", "caller", "vcf")


class SheetError(Exception):
    pass


@dataclass(frozen=True)
class CallSet:
    sample: str
    bam: Path
    caller: str
    vcf: Path

    @property
    def name(self) -> str:
        """A file name that is unique in the sheet, and independent of the sheet's other lines and their order."""
        labels = (re.sub(r"\W", "_", label[:50], flags=re.ASCII) for label in (self.sample, self.caller))
        return ".".join([*labels, hashlib.sha256(f"{self.sample}\t{self.vcf}".encode()).hexdigest()[:12]])


def read_sheet(path: Path) -> list[CallSet]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise SheetError(f"{path}: cannot read it ({error.strerror}); check the path") from None
    except UnicodeDecodeError:
        raise SheetError(f"{path}: it is not UTF-8 text; save it as UTF-8 CSV") from None
    call_sets: list[CallSet] = []
    call_sets_by_sample: dict[str, list[CallSet]] = {}
    for line_number, cells in parse_table(path, lines):
        if missing := [name for name in COLUMNS if not cells.get(name)]:
            raise SheetError(f"{path}:{line_number}: the line has no {missing[0]}; fill it in")
        call_set = CallSet(cells["sample"], path.parent / cells["bam"], cells["caller"], path.parent / cells["vcf"])
        previous = call_sets_by_sample.setdefault(call_set.sample.lower(), [])
        if message := find_error(call_set, previous):
            raise SheetError(f"{path}:{line_number}: {message}")
        previous.append(call_set)
        call_sets.append(call_set)
    if not call_sets:
        raise SheetError(f"{path}: it has no samples; add a line for each VCF")
    return call_sets


def parse_table(path: Path, lines: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yields the number and cells of each line after the header line, which may follow a title."""
    for header_line_number, header_line in enumerate(lines, 1):
        for separator in "\t,; ":
            names = [name.lstrip("#").lower() for name in split_cells(header_line, separator)]
            if set(COLUMNS) <= set(names):
                for line_number, line in enumerate(lines[header_line_number:], header_line_number + 1):
                    if any(cells := split_cells(line, separator)) and not cells[0].startswith("#"):
                        yield line_number, dict(zip(names, cells, strict=False))
                return
    raise SheetError(f"{path}: no line names the columns; start the sheet with: {', '.join(COLUMNS)}")


def split_cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def find_error(call_set: CallSet, previous: list[CallSet]) -> str | None:
    """`previous` holds the earlier call sets whose sample has the same name, ignoring letter case."""
    sample = call_set.sample
    if set(sample) & set("=:\t"):
        return f"the sample {sample!r} has a =, : or tab in its name; rename it"
    if sample in ("SAMPLE", "Sample", "NULL"):
        return f"callers write {sample!r} for an unnamed sample; give the sample another name"
    if missing_files := [file for file in (call_set.bam, call_set.vcf) if not file.is_file()]:
        return f"there is no file {missing_files[0]}; paths are relative to the sheet"
    if previous and previous[0].sample != sample:
        return f"the samples {previous[0].sample!r} and {sample!r} differ only in letter case; use one name"
    if any(other.vcf == call_set.vcf for other in previous):
        return f"{call_set.vcf} is already listed for {sample}; remove the line"
    return None
