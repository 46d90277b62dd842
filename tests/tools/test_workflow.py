import re

import pytest

SNAKEMAKE = 'snakemake -s "$PROJECT/workflow/Snakefile" --cores 2 --config'


def parse_records(text):
    return [line.split("\t") for line in text.splitlines() if not line.startswith("#")]


def write_sheet(directory, *lines):
    (directory / "sheet.csv").write_text("\n".join(["sample,bam,caller,vcf", *lines]))


def write_vcf(path, records, definitions=(), samples="SAMPLE"):
    """Spaces separate the fields of `records` and `samples`."""
    table = [f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}", *records]
    path.write_text("\n".join(["##fileformat=VCFv4.2", *definitions, *(line.replace(" ", "\t") for line in table), ""]))


def test_one_sample_has_the_quals_of_bcftools_merge(run_shell, tmp_path):
    run_shell(f"{SNAKEMAKE} samples=samples.tsv")
    actual, expected = (
        parse_records(run_shell(line))
        for line in ("gzip -dc results/filtered.vcf.gz", "svpipe --bam reads.bam calls.vcf")
    )
    assert sorted((*record[:2], record[5]) for record in actual) == sorted(
        (*record[:2], record[5]) for record in expected
    )
    assert "svim.2.svim.DEL.6" in (tmp_path / "results/report.html").read_text()

    def list_jobs(subdirectory):
        files = (tmp_path / "results" / subdirectory).rglob("*.*")
        return sorted(str(file.relative_to(tmp_path / "results" / subdirectory).with_suffix("")) for file in files)

    assert list_jobs("logs") == list_jobs("benchmarks")
    assert len(list_jobs("logs")) == 9


def test_sharded_cohort_equals_one_run(run_shell, tmp_path):
    """A second caller has IDs only on a pair of mates, of which one is shifted by 90 bases."""
    truth = parse_records((tmp_path / "truth.vcf").read_text())
    first = next(record for record in truth if re.fullmatch(r"\w\]chr2:\d+\]", record[4]))
    contig, pos = first[4][2:-1].split(":")
    pair = [
        [*first[:2], "one", "N", f"N]{contig}:{pos}]", ".", "PASS", "MATEID=two"],
        [contig, str(int(pos) + 90), "two", "N", f"N]{first[0]}:{int(first[1]) + 90}]", ".", "PASS", "MATEID=one"],
    ]
    others = [[*record[:2], ".", *record[3:8]] for record in truth if "BND" not in record[7]]
    header = [line for line in (tmp_path / "truth.vcf").read_text().splitlines() if line.startswith("##")]
    header += [
        '##INFO=<ID=MATEID,Number=1,Type=String,Description="">',
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO",
    ]
    (tmp_path / "my calls.vcf").write_text("\r\n".join(header + ["\t".join(record) for record in pair + others]))
    (tmp_path / "sheet.csv").write_text(
        "\ufeffOur cohort;;;\r\n\r\nVCF;Sample;Caller;BAM\r\nsvim.vcf.gz;mother;svim;reads.bam\r\n"
        "my calls.vcf;mother;my caller;reads.bam\r\n;;;\r\nmy calls.vcf;child 1;my caller;half.bam\r\n"
    )
    run_shell("samtools view -b -s 1.5 -o half.bam reads.bam; samtools index half.bam")
    run_shell(f"{SNAKEMAKE} samples=sheet.csv shard_rows=15 out='my results'")
    assert len(list((tmp_path / "my results/shards").glob("*.tsv"))) > 5
    joined = parse_records(run_shell("gzip -dc 'my results/filtered.vcf.gz'"))
    assert joined == parse_records(
        run_shell("svpipe --genotype --bam mother=reads.bam --bam 'child 1=half.bam' 'my results/merged.vcf.gz'")
    )
    assert len(joined) == 2 * len(pair + others) + len(parse_records(run_shell("gzip -dc svim.vcf.gz")))
    assert run_shell("bcftools query -l 'my results/filtered.vcf.gz'").splitlines() == ["mother", "child 1"]
    assert len({record[5] for record in joined if "MATEID" in record[7]}) == 1


@pytest.mark.parametrize(
    ("sheet", "expected_message"),
    [
        ("a,reads.bam,svim,svim.vcf.gz", "no line names the columns"),
        ("sample,bam,caller,vcf\na,reads.bam,svim,", "sheet.csv:2: the line has no vcf"),
        ("sample,bam,caller,vcf\n\na,gone.bam,svim,svim.vcf.gz", "sheet.csv:3: there is no file gone.bam"),
    ],
)
def test_sheet_error_names_its_line(run_shell, tmp_path, sheet, expected_message):
    (tmp_path / "sheet.csv").write_text(sheet)
    assert expected_message in run_shell(f"{SNAKEMAKE} samples=sheet.csv", status=1)


@pytest.mark.parametrize(
    ("sed_script", "expected_message"),
    [
        ("s/chr//g", "name one contig both"),
        ("s/\\tNULL$/\\tb/", "listed for a, but its column is b"),
        ("d", "is empty"),
    ],
)
def test_inconsistent_vcfs_are_rejected(run_shell, tmp_path, sed_script, expected_message):
    sheet = "sample,bam,caller,vcf\na,reads.bam,x,svim.vcf.gz\na,reads.bam,y,changed.vcf\nb,reads.bam,x,svim.vcf.gz"
    (tmp_path / "sheet.csv").write_text(sheet)
    assert expected_message in run_shell(
        f"gzip -dc cutesv.vcf.gz | sed '{sed_script}' > changed.vcf; {SNAKEMAKE} samples=sheet.csv", status=1
    )


def test_undeclared_keys_are_kept(run_shell, tmp_path):
    (tmp_path / "sheet.csv").write_text("sample,bam,caller,vcf\na,reads.bam,x,svim.vcf.gz\na,reads.bam,y,bare.vcf")
    run_shell(f"gzip -dc cutesv.vcf.gz | grep -vE '^##(INFO|FILTER|contig)' > bare.vcf; {SNAKEMAKE} samples=sheet.csv")
    assert sum(";RE=" in record[7] for record in parse_records(run_shell("gzip -dc results/filtered.vcf.gz"))) == 34


def test_genotyping_can_be_turned_off(run_shell):
    run_shell(f"{SNAKEMAKE} samples=samples.tsv genotype=false options='--ploidy 4'")
    assert run_shell("bcftools query -l results/filtered.vcf.gz").split() == ["demo", "2:demo", "3:demo"]
    assert "--ploidy=4" in run_shell("cat results/report.html")


def test_lint_is_clean(run_shell):
    assert "Congratulations" in run_shell(f"{SNAKEMAKE} samples=samples.tsv --lint 2>&1")


def test_merge_has_the_columns_of_bcftools_merge(run_shell):
    run_shell(f"{SNAKEMAKE} samples=samples.tsv --until merge")
    run_shell("""for caller in sniffles cutesv svim; do
        bcftools sort -Oz -o $caller.gz results/calls/demo.$caller.*.vcf.gz; bcftools index $caller.gz
    done
    bcftools merge -m id --force-samples -o expected.vcf {sniffles,cutesv,svim}.gz""")
    query = "bcftools query -H -f '%CHROM %POS %REF %ALT %FILTER %SVLEN[ %SAMPLE %GT %DR %DV]\\n'"
    actual, expected = (run_shell(f"{query} {vcf} | sort") for vcf in ("results/merged.vcf.gz", "expected.vcf"))
    assert actual == expected
    assert actual.count(" 3:demo ") == 124


def test_records_that_an_index_query_misses_are_kept(run_shell, tmp_path):
    """POS 0 and the contig length + 1 are telomeres. A POS over 2^31 is a caller's integer overflow."""
    records = [
        "chr2 0 start N .[chr1:5000[ . PASS SVTYPE=BND GT 0/1",
        "chr1 140001 end N .]chr2:5000] . PASS SVTYPE=BND GT 0/1",
        "chr1 0 . N <DEL> . PASS SVTYPE=DEL;END=500 GT 0/1",
        "chr1 9000 . N <DEL> . PASS SVTYPE=DEL;END=100 GT 0/1",
        "chr1 4294967296 . A T . PASS . GT 0/1",
    ]
    write_vcf(tmp_path / "edges.vcf", records)
    write_sheet(tmp_path, "a,reads.bam,x,svim.vcf.gz", "a,reads.bam,edges,edges.vcf")
    run_shell(f"{SNAKEMAKE} samples=sheet.csv")
    output = parse_records(run_shell("gzip -dc results/filtered.vcf.gz"))
    positions = [":".join(record[:2]) for record in output if record[2].startswith("edges.1.")]
    assert positions == ["chr1:0", "chr1:9000", "chr1:140001", "chr1:4294967296", "chr2:0"]


def test_merge_keeps_float_values_and_recounts_alleles(run_shell, tmp_path):
    definition = '##FORMAT=<ID=CN,Number=1,Type={},Description="">'
    write_vcf(tmp_path / "one.vcf", ["chr1 9 . N <DUP> . . . GT:CN 0/1:3"], [definition.format("Integer")])
    joint_record = "chr1 9 . N <DUP> . . AC=3;AN=4 GT:CN 1/1:4 0/1:2.5"
    write_vcf(tmp_path / "joint.vcf", [joint_record], [definition.format("Float")], samples="b a")
    write_sheet(tmp_path, "a,reads.bam,x,one.vcf", "a,reads.bam,y,joint.vcf")
    run_shell(f"{SNAKEMAKE} samples=sheet.csv --until merge")
    assert [record[7:] for record in parse_records(run_shell("bcftools view results/merged.vcf.gz"))] == [
        [".", "GT:CN", "0/1:3", "./.:."],
        ["AC=1;AN=2", "GT:CN", "./.:.", "0/1:2.5"],
    ]


def test_more_vcfs_than_the_open_file_limit(run_shell, tmp_path):
    write_vcf(tmp_path / "one.vcf", ["chr1 9000 . N <DEL> . . END=9500 GT 0/1"])
    write_sheet(tmp_path, *(f"s{index},reads.bam,x,one.vcf" for index in range(33)))
    run_shell(f"ulimit -n 32; {SNAKEMAKE} samples=sheet.csv --cores 1")
    records = parse_records(run_shell("gzip -dc results/merged.vcf.gz"))
    assert [[column == "0/1" for column in record[9:]].index(True) for record in records] == list(range(33))
    assert len(parse_records(run_shell("gzip -dc results/filtered.vcf.gz"))) == 33


def test_sheet_edits_rerun_only_the_changed_call_sets(run_shell, tmp_path):
    call_sets = {"a": "sniffles,sniffles.vcf.gz", "b": "cutesv,cutesv.vcf.gz", "c": "svim,svim.vcf.gz"}

    def run_workflow(samples):
        """Returns the modification time of each prepared VCF, by sample."""
        write_sheet(tmp_path, *(f"{sample},reads.bam,{call_sets[sample]}" for sample in samples))
        run_shell(f"{SNAKEMAKE} samples=sheet.csv")
        assert run_shell("bcftools query -l results/filtered.vcf.gz").split() == list(samples)
        return {path.name[0]: path.stat().st_mtime_ns for path in (tmp_path / "results/calls").iterdir()}

    initial_times = run_workflow("bc")
    times = run_workflow("abc")
    assert initial_times.items() < times.items()
    assert run_workflow("ca") == times
    assert run_workflow("ac") == times


def test_new_options_rerun_the_filter_but_not_the_merge(run_shell, tmp_path):
    run_shell(f"{SNAKEMAKE} samples=samples.tsv")
    merge_time = (tmp_path / "results/merged.vcf.gz").stat().st_mtime_ns
    count_passing = "bcftools view -H -f PASS results/filtered.vcf.gz | wc -l"
    initial_count = int(run_shell(count_passing))
    run_shell(f"{SNAKEMAKE} samples=samples.tsv options='--min-qual 25'")
    assert int(run_shell(count_passing)) < initial_count
    assert (tmp_path / "results/merged.vcf.gz").stat().st_mtime_ns == merge_time


@pytest.mark.parametrize("alignments", ["reads.bam", "reads.cram"])
def test_read_group_of_another_sample_is_rejected(run_shell, tmp_path, alignments):
    run_shell("samtools view -C -T ref.fa -o reads.cram reads.bam; samtools index reads.cram")
    write_sheet(tmp_path, "Demo,reads.bam,x,svim.vcf.gz", f"child,{alignments},x,svim.vcf.gz")
    messages = run_shell(f"{SNAKEMAKE} samples=sheet.csv reference=ref.fa", status=1)
    expected_message = f"{alignments}: it is listed for child, but its @RG SM is demo"
    assert expected_message in messages
    assert expected_message in (tmp_path / "results/logs/check_samples.log").read_text()
    assert not (tmp_path / "results/filtered.vcf.gz").exists()


def test_multi_sample_bam_is_valid_for_each_of_its_samples(run_shell, tmp_path):
    run_shell(r"""(samtools view -H reads.bam; printf '@RG\tID:2\tSM:child\n') > header.sam
        samtools reheader header.sam reads.bam > both.bam; samtools index both.bam""")
    write_sheet(tmp_path, "demo,both.bam,x,svim.vcf.gz", "child,both.bam,x,svim.vcf.gz")
    run_shell(f"{SNAKEMAKE} samples=sheet.csv")
    assert run_shell("bcftools query -l results/filtered.vcf.gz").split() == ["demo", "child"]
