#!/usr/bin/env python3
"""Prints QUAL's expected calibration error and AUC, and the concordance of SVP_GT with the truth set."""

from __future__ import annotations

import argparse
import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from score import find_equivalent_positions, is_isolated, is_match, read_calls


def compute_auc(true_scores: Sequence[float], false_scores: Sequence[float]) -> float:
    """The probability that a true record outscores a false one."""
    return round(float(np.sign(np.subtract.outer(true_scores, false_scores)).mean() + 1) / 2, 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("vcf", type=Path, help="svpipe's output, uncompressed")
    args = parser.parse_args()
    records = [line.split("\t") for line in args.vcf.read_text().splitlines() if not line.startswith("#")]
    records = [record for record in records if "SVP_DV=" in record[7] and record[5] != "."]
    with tempfile.NamedTemporaryFile("w") as passing:
        passing.writelines("\t".join([*record[:6], "PASS", *record[7:]]) + "\n" for record in records)
        passing.flush()
        scored = [
            (record, c)
            for record, c in zip(records, read_calls(Path(passing.name)), strict=True)
            if not c.mate and c.size >= 50
        ]
    truth = read_calls(args.case / "truth.vcf.gz")
    equivalent_positions = find_equivalent_positions(truth, read_calls(args.vcf))
    predicted = np.array([1 - 10 ** (-float(record[5]) / 10) for record, _ in scored])
    labels = np.array(
        [
            any(is_match(c, t) for t in truth) or record[6] == "PASS" and (c.contig, c.pos) in equivalent_positions
            for record, c in scored
        ]
    )
    bins = np.minimum(predicted * 10, 9).astype(int)
    calibration_error = sum(abs((predicted - labels)[bins == b].sum()) for b in range(10)) / len(predicted)
    genotype_matches = [
        re.findall(r"SVP_GT=([^;]*)", record[7])[0].count("1") == t.genotype.count("1")
        for record, c in scored
        if record[6] == "PASS" and is_isolated(c, truth)
        for t in truth
        if is_match(c, t)
    ]
    print(
        json.dumps(
            {
                "rows": len(predicted),
                "false_rows": int((~labels).sum()),
                "calibration_error": round(calibration_error, 3),
                "auc": compute_auc(predicted[labels], predicted[~labels]),
                "gt_agreement": round(np.mean(genotype_matches), 3),
            }
        )
    )


if __name__ == "__main__":
    main()
