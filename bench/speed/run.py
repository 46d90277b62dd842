#!/usr/bin/env python3
"""Times every command against a peer in the same run, and prints the table of docs/benchmarks.md.

The cases come from bench/accuracy/make_case.py. The first must be of long reads; the rest are only filtered.
"""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from timing import check_program, compute_fraction, measure_command, print_result, profile_command, run_shell

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
sys.path.insert(0, str(SCRIPT_DIRECTORY.parent / "accuracy"))
from baselines import KANPIG_UNSUPPORTED  # noqa: E402
from score import read_calls  # noqa: E402

FLANK, MAX_SPAN = 500, 10_000
GRCH38_CONTIG_COUNT = 3366
FILTER = "svpipe --threads 1 --bam 0/reads.bam"
CALLS = "0/merged.vcf.gz"
TRUTH = "--truth 0/truth.vcf.gz --regions 0/regions.bed"
IO_BASELINE = "`samtools view -c` on the same windows"


def prepare_io_baseline(calls: str, reads: str) -> str:
    """Returns a command that reads each passing SV with its flanks, or only its breakpoints if it is long."""
    spans = []
    for call in read_calls(Path(calls)):
        breakpoints = [(call.contig, call.pos), call.mate or (call.contig, call.end)]
        is_whole = not call.mate and call.end - call.pos <= MAX_SPAN
        spans += (
            [(call.contig, call.pos, call.end)] if is_whole else [(contig, pos, pos) for contig, pos in breakpoints]
        )
    Path("windows.bed").write_text("".join(f"{c}\t{max(a - FLANK, 0)}\t{b + FLANK}\n" for c, a, b in sorted(spans)))
    return f"samtools view -c -M -L windows.bed {reads}"


def write_vcf(name: str, records: Iterable[list[str]]) -> str:
    with open(name, "w") as out:
        out.write(run_shell(f"bcftools view -h {CALLS}"))
        out.writelines("\t".join(fields) + "\n" for fields in records)
    return name


def read_sv_records() -> list[list[str]]:
    return [line.split("\t") for line in run_shell(f"bcftools view -H {CALLS}").splitlines()]


def benchmark_cases(names: list[str]) -> None:
    for case_index, name in enumerate(names):
        calls, command = f"{case_index}/merged.vcf.gz", f"svpipe --bam {case_index}/reads.bam --threads"
        one_thread, two_threads = (measure_command(f"{command} {threads} {calls}", 5) for threads in (1, 2))
        io_baseline = measure_command(prepare_io_baseline(calls, f"{case_index}/reads.bam"), 5)
        print_result(name, one_thread, IO_BASELINE, io_baseline)
        print_result(
            f"{name}, two threads", two_threads, f"{one_thread.wall / two_threads.wall:.2f} times the speed of one"
        )
        if "illumina" in name:
            run_shell(f"bcftools view -f PASS,. {calls} -o records.vcf")
            print_result(
                f"{name}, only the records that have windows",
                measure_command(f"{command} 1 records.vcf"),
                IO_BASELINE,
                io_baseline,
            )
        elif check_program("kanpig", name):
            run_shell(f"bcftools view -e '{KANPIG_UNSUPPORTED}' {calls} -o records.vcf")
            peer_usage = measure_command(
                f"kanpig gt -i records.vcf -r {case_index}/reads.bam -f {case_index}/ref.fa --sizemin 40 -t 1"
            )
            for options in ("", " --genotype"):
                usage = measure_command(f"{command} 1 records.vcf{options}")
                comparison = f"{peer_usage.cpu / usage.cpu:.1f} times kanpig's speed"
                print_result(f"{name}{options}, the records that kanpig takes", usage, comparison)
        if case_index == 0 and check_program("perf", "Serial fraction"):
            # Each worker runs its networks on a dedicated thread.
            serial = 1 - compute_fraction(profile_command(f"{command} 2 {calls}", "comm"), "worker", "rten")
            print(f"| {name}, outside the workers | {serial:.1%} | | so at most {1 / serial:.0f} threads are busy |")


def benchmark_options() -> None:
    plain_usage = measure_command(f"{FILTER} {CALLS}")
    for options in ("--reference 0/ref.fa", "--genotype --ploidy 4"):
        print_result(f"`{options}`", measure_command(f"{FILTER} {options} {CALLS}"), "a plain run", plain_usage)
    pair = f"svpipe --threads 1 --genotype --bam tumour=0/reads.bam --bam normal=0/reads.bam {CALLS}"
    print_result("`--normal`", measure_command(f"{pair} --normal normal"), "the pair without it", measure_command(pair))
    contig, start, end = Path("0/regions.bed").read_text().split()
    sample_columns = read_sv_records()[0][8:]
    deletions = (
        [contig, str(pos), ".", "N", "<DEL>", ".", ".", "SVLEN=-100000", *sample_columns]
        for pos in range(int(start) + 100_000, int(end) - 200_000, 400_000)
    )
    calls = write_vcf("long.vcf", deletions)
    io_baseline = measure_command(prepare_io_baseline(calls, "0/reads.bam"))
    print_result("Deletions of 100 kb", measure_command(f"{FILTER} {calls}"), IO_BASELINE, io_baseline)


def benchmark_genome() -> None:
    """Copies the case's contig once and ten times, under a header with as many contigs as GRCh38 with decoys."""
    contig, start, end = Path("0/regions.bed").read_text().split()
    lengths = dict(line.split("\t")[:2] for line in Path("0/ref.fa.fai").read_text().splitlines())
    names = [f"copy{index}" for index in range(10)]
    lengths = dict.fromkeys(names, lengths[contig]) | lengths
    lengths |= {f"decoy{index}": "10000" for index in range(GRCH38_CONTIG_COUNT - len(lengths))}
    Path("header.sam").write_text("".join(f"@SQ\tSN:{name}\tLN:{length}\n" for name, length in lengths.items()))
    # Renames the contig in RNAME and in each SA entry.
    rename = (
        "{ $3 = name; for (i = 12; i <= NF; i++) if ($i ~ /^SA:/) "
        f'{{ sub(/:{contig},/, ":" name ",", $i); gsub(/;{contig},/, ";" name ",", $i) }} print }}'
    )
    for name in names:
        alignments = f"samtools view -x RG 0/reads.bam {contig} | awk -F '\\t' -v OFS='\\t' -v name={name} '{rename}'"
        run_shell(f"(cat header.sam; {alignments}) | samtools view -1 -o {name}.bam")
    run_shell("samtools cat -o genome.bam copy?.bam; rm copy?.bam; samtools index genome.bam")
    records = [record for record in read_sv_records() if record[0] == contig]
    baseline = None
    for copy_count in (1, len(names)):
        calls = write_vcf(
            "genome.vcf",
            (
                [name, pos, f"{name}.{record_id}", ref, alt.replace(f"{contig}:", f"{name}:"), *fields]
                for name in names[:copy_count]
                for _, pos, record_id, ref, alt, *fields in records
            ),
        )
        run_shell(f"sed -i '/^##contig/d; s/CHR2={contig};//' {calls}")
        usage = measure_command(f"svpipe --threads 1 --genotype --bam genome.bam {calls}", 1)
        job = f"{copy_count * (int(end) - int(start)) / 1e6:.0f} Mb, {copy_count * len(records):,} records"
        print_result(job, usage, "a tenth of it" if baseline else "", baseline)
        baseline = usage


def benchmark_growth() -> None:
    records, full_usage = read_sv_records(), measure_command(f"{FILTER} {CALLS}")
    print_result("A header alone", measure_command(f"{FILTER} {write_vcf('none.vcf', [])}"))
    # Contiguous intervals of the genome, so that the tenth has the same density of calls.
    tenth = [record for record in records if int(record[1]) // 300_000 % 10 == 0]
    tenth_usage = measure_command(f"{FILTER} {write_vcf('tenth.vcf', tenth)}")
    print_result(f"{len(records):,} SVs", full_usage, f"{len(tenth)} of them", tenth_usage)
    small_vcf, large_vcf = (
        write_vcf(f"{n}.vcf", ([*record[:2], f"{record[2]}.{i}", *record[3:]] for record in records for i in range(n)))
        for n in (10, 100)
    )
    print_result(
        "Each SV 100 times",
        measure_command(f"{FILTER} {large_vcf}", 1),
        "each 10 times",
        measure_command(f"{FILTER} {small_vcf}"),
    )
    first = next(record for record in records if "SVTYPE=INS" in record[7])
    small_vcf, large_vcf = (
        write_vcf(f"{n}.vcf", ([*first[:3], "N", "<INS>", ".", ".", f"SVLEN={30 + i}", *first[8:]] for i in range(n)))
        for n in (1000, 10_000)
    )
    print_result(
        "10,000 alleles in one locus",
        measure_command(f"{FILTER} {large_vcf}"),
        "1,000",
        measure_command(f"{FILTER} {small_vcf}"),
    )
    prepare_io_baseline("tenth.vcf", "")
    copies = """awk '/^@/ { print; next } { for (i = 0; i < 10; i++) print i $0 }'"""
    run_shell(
        f"samtools view -h -M -L windows.bed 0/reads.bam | {copies} | samtools view -1 -o deep.bam; samtools index deep.bam"
    )
    print_result(
        "Ten times the depth",
        measure_command("svpipe --threads 1 --bam deep.bam tenth.vcf"),
        "the usual depth",
        tenth_usage,
    )


def benchmark_formats() -> None:
    records = read_sv_records()
    contig, samples = records[0][0], ["0/1"] * (len(records[0]) - 9)
    last_pos = max(int(record[1]) for record in records if record[0] == contig)
    for count in (500_000, 5_000_000):
        snvs = (
            [contig, str(1 + n * last_pos // count), ".", "A", "T", "50", "PASS", ".", "GT", *samples]
            for n in range(count)
        )
        run_shell(f"(cat {write_vcf('snvs.vcf', snvs)}; bcftools view -H {CALLS}) | bcftools sort -Ob -o many.bcf")
        run_shell("bcftools view -o many.vcf many.bcf")
        for job in ("many.vcf -Ov", "many.vcf -Oz", "many.bcf -Ob", "many.bcf -Ov", "many.vcf -Ob"):
            # The peer's work and that of the SVs, so that the SNVs alone are compared.
            peer_usage = measure_command(f"bcftools view {job}; {FILTER} {CALLS}", 2)
            print_result(
                f"Among {count:,} SNVs, `{job[5:]}`",
                measure_command(f"{FILTER} {job}", 2),
                "`bcftools view`, plus the SVs alone",
                peer_usage,
            )
    run_shell("samtools view -C -T 0/ref.fa -o reads.cram 0/reads.bam; samtools index reads.cram")
    usage = measure_command(f"svpipe --threads 1 --bam reads.cram --reference 0/ref.fa {CALLS}", 2)
    print_result("CRAM", usage, IO_BASELINE, measure_command(prepare_io_baseline(CALLS, "-T 0/ref.fa reads.cram"), 2))


def benchmark_cohort() -> None:
    header = run_shell(f"bcftools view -h {CALLS}").rsplit("FORMAT\t", 1)[0]
    for size in (2, 20):
        names = [f"p{index}" for index in range(size)]
        lines = ("\t".join([*record[:8], "GT", *["0/1"] * size]) for record in read_sv_records())
        Path("cohort.vcf").write_text("\n".join([header + "\t".join(["FORMAT", *names]), *lines, ""]))
        usage = measure_command(
            "svpipe --threads 1 cohort.vcf " + " ".join(f"--bam {name}=0/reads.bam" for name in names), 1
        )
        print_result(
            f"A cohort of {size}", usage, f"{size} single runs", measure_command(f"{FILTER} {CALLS}\n" * size, 1)
        )


def benchmark_models() -> None:
    io_baseline, count = measure_command(prepare_io_baseline(CALLS, "0/reads.bam")), len(read_sv_records())
    for model in ("cnnlsv", "csv-filter", "nanovar"):
        command = f"{FILTER} --device cpu --model {model} {CALLS}"
        usage, comparison = measure_command(command, 1), IO_BASELINE
        if check_program("perf", f"CPU profile of {model}"):
            symbols = profile_command(command, "symbol")
            if not compute_fraction(symbols, "svpipe::"):
                sys.exit("svpipe has no symbols to profile; build it as bench/README.md describes")
            encoder = compute_fraction(symbols, f"svpipe::methods::{model.replace('-', '_')}", "svpipe::nn::image")
            network = compute_fraction(symbols, "rten", "FnMut<A> for &F")
            comparison += (
                f"; encoder {encoder:.0%} ({1e3 * encoder * usage.cpu / count:.2f} ms a record), network {network:.0%}"
            )
        print_result(f"`--model {model}`", usage, comparison, io_baseline)
        if "ORT_DYLIB_PATH" in os.environ:
            small = write_vcf("small.vcf", read_sv_records()[:150])
            cpu, gpu = (
                measure_command(f"{FILTER} --device {device} --model {model} {small}", 1)
                for device in ("cpu", "webgpu")
            )
            print_result(f"`--model {model} --device webgpu`, 150 records", gpu, "the CPU backend", cpu)


def benchmark_training() -> None:
    """The difference between two lengths of training excludes input time. The models are discarded."""
    python = os.environ.get("TORCH_PYTHON", "python3")
    jobs = {"default": "--members 1 --batch-size 256", "cnnlsv": "--batch-size 64 --no-cleaning"}
    jobs["csv-filter"] = "--batch-size 32 --pretrain-epochs 0 --no-attention"
    for method, options in jobs.items():
        command = (
            f"svpipe train --threads 1 --method {method} {options} --bam 0/reads.bam {TRUTH} --calls {CALLS} -o a.onnx"
        )
        extra_epochs = {"default": 100, "cnnlsv": 3, "csv-filter": 2}[method]
        short, long = (measure_command(f"{command} --epochs {epochs}", 1) for epochs in (1, 1 + extra_epochs))
        example_counts = [int(count) for count in re.findall(r"(\d+) examples an epoch", Path("log").read_text())]
        example_seconds = (long.cpu - short.cpu) / extra_epochs / sum(example_counts)
        torch_seconds = run_shell(f"{python} {SCRIPT_DIRECTORY}/torch_peer.py {method} || true")
        comparison = (
            f"{example_seconds / float(torch_seconds):.2f} times PyTorch"
            if torch_seconds
            else "skipped: $TORCH_PYTHON has no torch"
        )
        print(
            f"| `train --method {method}`, each example | {1e3 * example_seconds:.3g} ms | {long.mib:.0f} MiB | {comparison} |",
            flush=True,
        )


def benchmark_tools() -> None:
    contig, start = Path("0/regions.bed").read_text().split()[:2]
    for megabases in (1, 10) if check_program("pbsim", "`simulate`") else ():
        run_shell(
            f"samtools faidx 0/ref.fa {contig}:{start}-{int(start) + megabases * 10**6} | sed '1s/:.*//' > part.fa"
        )
        peer_usage = measure_command("pbsim --model_qc /usr/share/pbsim/models/model_qc_clr --depth 10 part.fa", 1)
        usage = measure_command(
            "svpipe simulate --reference part.fa --platform clr --depth 10 --plant del:10 -o sim", 1
        )
        print_result(f"`simulate`, {megabases} Mb at 10x", usage, "`pbsim`", peer_usage)
    filter_usage = measure_command(f"{FILTER} {CALLS} -o out.vcf.gz -W=tbi")
    print_result(
        "`report`",
        measure_command("svpipe report --bam 0/reads.bam -o page.html out.vcf.gz"),
        "the filter",
        filter_usage,
    )
    print_result(
        "`report --nearest 200`",
        measure_command("svpipe report --bam 0/reads.bam --nearest 200 -o page.html out.vcf.gz"),
        "the filter",
        filter_usage,
    )
    for copies in (1, 30) if check_program("truvari", "`eval`") else ():
        # Each copy on separate contigs.
        rename = f"""awk -v n={copies} '/^##contig/ {{ for (i = 0; i < n; i++) print "##contig=<ID=c" i "_" substr($0, 14); next }}
            /^#/ {{ print; next }} !/SVTYPE=BND/ {{ for (i = 0; i < n; i++) print "c" i "_" $0 }}'"""
        for name, source in (("t", "0/truth.vcf.gz"), ("c", "out.vcf.gz")):
            run_shell(
                f"gzip -dc {source} | {rename} | bcftools sort -Oz -o {name}.vcf.gz; bcftools index -ft {name}.vcf.gz"
            )
        peer_usage = measure_command(
            "rm -rf out; truvari bench -b t.vcf.gz -c c.vcf.gz --passonly --pctseq 0 -o out", 1
        )
        usage = measure_command("svpipe eval --truth t.vcf.gz c.vcf.gz")
        record_count = int(run_shell("bcftools index -n c.vcf.gz"))
        print_result(
            f"`eval`, {record_count:,} records",
            usage,
            f"{peer_usage.cpu / usage.cpu:.0f} times the speed of `truvari bench`",
        )


def main() -> None:
    benchmarks = {
        function.__name__.removeprefix("benchmark_"): function
        for function in (
            benchmark_options,
            benchmark_genome,
            benchmark_growth,
            benchmark_formats,
            benchmark_cohort,
            benchmark_models,
            benchmark_training,
            benchmark_tools,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", choices=["cases", *benchmarks])
    args = parser.parse_args()
    directories = [case.resolve(strict=True) for case in args.cases]
    print("| Job | CPU time | Peak memory | Comparison |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work_directory:
        os.chdir(work_directory)
        for index, directory in enumerate(directories):
            Path(str(index)).symlink_to(directory)
        for name in args.only or ["cases", *benchmarks]:
            benchmark_cases([directory.name for directory in directories]) if name == "cases" else benchmarks[name]()


if __name__ == "__main__":
    main()
