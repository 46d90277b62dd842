#!/usr/bin/env python3
"""Scores groups of records made from a human case's truth, one run each. Prints the fraction of each without LowScore.

true: isolated SVs.  empty: the same types and sizes, far from any SV.  joined: a DEL, DUP or BND from one SV's
breakpoint to another's, over 1 Mb away.  blurred: large true DELs and DUPs as a depth caller writes them, with both ends 5-15 kb off.
"""

from __future__ import annotations

import argparse
import json
import random
from pathlib import Path

from calibration import compute_auc
from decoys import Candidate, run_filter
from score import LARGE_SV_THRESHOLD, is_isolated, read_calls


def make_probes(case: Path) -> dict[str, list[Candidate]]:
    rng, truth = random.Random(1), read_calls(case / "truth.vcf.gz")
    contig, start, end = (case / "regions.bed").read_text().split()
    isolated = [t for t in truth if not t.mate and is_isolated(t, truth) and int(start) < t.pos < int(end)]
    sites = (rng.randrange(int(start), int(end) - 10_000) for _ in range(50_000))
    empty_sites = (pos for pos in sites if not any(t.pos - 30_000 < pos < t.end + 30_000 for t in truth))
    pairs = (sorted(t.pos for t in rng.sample(isolated, 2)) for _ in range(60))

    def draw_offset() -> int:
        return rng.choice((-1, 1)) * rng.randrange(5_000, 15_000)

    return {
        "true": [(contig, t.pos, t.sv_type, t.size) for t in isolated],
        "empty": [
            (contig, pos, t.sv_type, t.size) for t, pos in zip((t for t in isolated if t.size < 5_000), empty_sites)
        ],
        "joined": [(contig, a, rng.choice(("DEL", "DUP", "BND")), b - a) for a, b in pairs if b - a > 1_000_000],
        "blurred": [
            (contig, t.pos + (start_offset := draw_offset()), t.sv_type, t.size - start_offset + draw_offset())
            for t in truth
            if t.sv_type in ("DEL", "DUP") and t.size > LARGE_SV_THRESHOLD
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="Other options, such as --model, go to svpipe.",
    )
    parser.add_argument("case", type=Path)
    parser.add_argument("--svpipe", default="svpipe")
    args, options = parser.parse_known_args()
    scored = {
        name: run_filter(
            [args.svpipe, *options], args.case / "reads.bam", records, ";IMPRECISE;SVCLAIM=D" * (name == "blurred")
        )
        for name, records in make_probes(args.case).items()
        if records
    }
    result = {
        name: round(sum("LowScore" not in filters for _, filters in records) / len(records), 3)
        for name, records in scored.items()
    }
    result["auc"] = compute_auc(*([qual for qual, _ in scored[name]] for name in ("true", "empty")))
    print(json.dumps({**result, "rows": {name: len(records) for name, records in scored.items()}}))


if __name__ == "__main__":
    main()
