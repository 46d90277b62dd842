"""`svpipe eval` against truvari, on random records of every representation."""

import json
import random

import pytest

HEADER = """##fileformat=VCFv4.2
##contig=<ID=a,length=1000000>
##contig=<ID=b,length=1000000>
##INFO=<ID=SVTYPE,Number=1,Type=String,Description="">
##INFO=<ID=SVLEN,Number=1,Type=Integer,Description="">
##INFO=<ID=END,Number=1,Type=Integer,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT sample
""".replace(" ", "\t")
LOCUS_STARTS = range(5_000, 900_000, 3_000)


def draw_record(rng, locus_start):
    """Returns POS and the VCF line. Offsets and sizes are at or next to the thresholds."""
    pos = locus_start + rng.choice([0, 0, 0, 1, 100, 199, 200, 500, 501, 600, 601])
    size = rng.choice([29, 30, 49, 50, 69, 70, 99, 100, 100, 100, 101])
    sv_type = rng.choice(["DEL", "DEL", "INS", "DUP", "INV", "CPX"])
    mate = f"{rng.choice('aaab')}:{pos + rng.choice([size, -size, 10])}"
    inserted = "A" * rng.choice([1, 1, 300])
    breakend = rng.choice([f"{inserted}[{mate}[", f"{inserted}]{mate}]", f"[{mate}[{inserted}", f"]{mate}]{inserted}"])
    ref, alt, info = rng.choice(
        [
            ("A", f"<{sv_type}>", f"SVTYPE={sv_type};SVLEN={size};END={pos + size * (sv_type != 'INS')}"),
            ("A", f"<{sv_type}>", f"SVLEN={size}"),
            ("A", f"<{sv_type}>", f"END={pos + size}"),
            ("A" * (size + 1), "A", "."),
            ("A", "A" * (size + 1), "."),
            ("A" * size, "T" * size, rng.choice([".", "SVTYPE=INV"])),
            ("A" * (size + 40), "T" * 40, rng.choice([".", f"SVTYPE={sv_type}"])),
            ("A", breakend, "SVTYPE=BND"),
            ("A", breakend, "SVTYPE=BND"),
        ]
    )
    return pos, f"a\t{pos}\t.\t{ref}\t{alt}\t.\tPASS\t{info}\tGT\t{rng.choice(['0/1', '1|0', '1/1'])}\n"


@pytest.mark.parametrize("options", ["", "--dup-to-ins", "--regions loci.bed"])
def test_counts_and_gt_concordance_equal_truvari(run_shell, tmp_path, options):
    rng = random.Random(options)
    for name in ("base", "comp"):
        # With at most 16 pairs at a locus, truvari's sort is stable, so its choice among equal scores is defined.
        records = sorted(draw_record(rng, start) for start in LOCUS_STARTS for _ in range(4))
        (tmp_path / f"{name}.vcf").write_text(HEADER + "".join(line for _, line in records))
        run_shell(f"bgzip {name}.vcf; tabix {name}.vcf.gz")
    regions = (
        f"a\t{start - rng.choice([0, 1, 2])}\t{start + rng.choice([100, 101, 500, 700])}\n" for start in LOCUS_STARTS
    )
    (tmp_path / "loci.bed").write_text("".join(regions))

    truvari_options = options.replace("--regions", "--includebed")
    run_shell(f"truvari bench -b base.vcf.gz -c comp.vcf.gz --passonly --pctseq 0 {truvari_options} -o truvari")
    expected = json.loads((tmp_path / "truvari/summary.json").read_text())
    actual = json.loads(run_shell(f"svpipe eval --truth base.vcf.gz --json {options} comp.vcf.gz"))
    assert [actual[key] for key in ("tp", "fp", "fn", "gt_concordance")] == [
        expected[key] for key in ("TP-base", "FP", "FN", "gt_concordance")
    ]
    assert actual["tp"] > 50
