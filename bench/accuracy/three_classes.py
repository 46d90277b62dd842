#!/usr/bin/env python3
"""CSV-Filter's three-class accuracy on a human case: every true DEL and INS, and as many random sites.

paper: the random sites have Poisson lengths with one rate, as in CSV-Filter's paper.  size_matched: each has the type
and length of a true SV.  retyped: the share of true SVs that keep their class in the window of the other type.
The images come from `svpipe report`. Prints one JSON line for each model.
"""

from __future__ import annotations

import argparse
import base64
import gzip
import io
import itertools
import json
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image
from score import read_calls

CLASSES = {"DEL": 1, "INS": 2}  # 0 is the class of random sites.
MAX_REPORT_RECORDS = 500
Site = tuple[int, str, int]  # position, SVTYPE, length


def draw_images(svpipe: str, bam: Path, contig: str, sites: list[Site]) -> np.ndarray:
    """The network's input for each site, of which there may be at most MAX_REPORT_RECORDS, in sorted order."""
    lines = ["##fileformat=VCFv4.2", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"]
    lines += [f"{contig}\t{pos}\t.\tN\t<{svtype}>\t.\t.\tSVLEN={length}" for pos, svtype, length in sites]
    command = [svpipe, "report", "--bam", str(bam), "--region", contig, "--picture", "csv-filter", "-o", "-"]
    page = subprocess.run(command, input="\n".join(lines) + "\n", capture_output=True, text=True, check=True).stdout
    data = json.loads(page.split('type="application/json">')[1].split("</script>")[0])
    figures = [figure for block in data["blocks"] for figure in json.loads(gzip.decompress(base64.b64decode(block)))]
    figures.sort(key=lambda figure: figure["calls"][0][0])
    images = [Image.open(io.BytesIO(base64.b64decode(figure["plots"][0]["images"][0]["png"]))) for figure in figures]
    return np.array(images, np.float32).reshape(len(sites), 1, 224, 224) / 255


def make_site_groups(case: Path) -> tuple[str, dict[str, list[Site]]]:
    rng, truth = np.random.default_rng(1), read_calls(case / "truth.vcf.gz")
    contig, start, end = (case / "regions.bed").read_text().split()
    true_sites = [
        (sv.pos, sv.sv_type, sv.size)
        for sv in truth
        if sv.sv_type in CLASSES and 50 <= sv.size <= 50_000 and int(start) < sv.pos < int(end)
    ]

    def draw_random_site(svtype: str, length: int) -> Site:
        """The paper redraws a site that overlaps an SV by more than half."""
        while True:
            pos = int(rng.integers(int(start), int(end) - length))
            overlaps = ((min(pos + length, sv.pos + sv.size) - max(pos, sv.pos), sv.size) for sv in truth)
            if all(2 * overlap <= min(length, size) for overlap, size in overlaps):
                return pos, svtype, length

    lengths = np.array([length for _, _, length in true_sites])
    rate = 2 * lengths.mean() * lengths.var() / (lengths.mean() + lengths.var())
    return contig, {
        "true": sorted(true_sites),
        "paper": sorted(draw_random_site("DEL", int(rng.poisson(rate))) for _ in true_sites),
        "size_matched": sorted(draw_random_site(svtype, length) for _, svtype, length in true_sites),
        "retyped": [(pos, "DEL" if svtype == "INS" else "INS", length) for pos, svtype, length in sorted(true_sites)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", type=Path)
    parser.add_argument("models", type=Path, nargs="+", metavar="ONNX")
    parser.add_argument("--svpipe", default="svpipe")
    args = parser.parse_args()
    contig, groups = make_site_groups(args.case)
    batches = {
        name: [
            draw_images(args.svpipe, args.case / "reads.bam", contig, sites[start : start + MAX_REPORT_RECORDS])
            for start in range(0, len(sites), MAX_REPORT_RECORDS)
        ]
        for name, sites in groups.items()
    }
    true_classes = np.array([CLASSES[svtype] for _, svtype, _ in groups["true"]])
    for model in args.models:
        session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        predicted = {
            name: np.array([session.run(None, {"picture": image[None]})[0].argmax() for image in itertools.chain(*own)])
            for name, own in batches.items()
        }
        is_correct = predicted["true"] == true_classes
        shares = {name: np.mean([is_correct, predicted[name] == 0]) for name in ("paper", "size_matched")}
        shares["true_as_other_type"] = np.mean(~is_correct & (predicted["true"] > 0))
        shares["true_as_no_sv"] = np.mean(predicted["true"] == 0)
        shares["retyped"] = np.mean(predicted["retyped"] == true_classes)
        rounded = {name: round(float(share), 4) for name, share in shares.items()}
        print(json.dumps({"model": model.name, "true_sites": len(true_classes), **rounded}))


if __name__ == "__main__":
    main()
