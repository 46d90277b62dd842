"""Runs and times shell commands, and prints the results as a Markdown table."""

import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ResourceUsage:
    cpu: float
    wall: float
    mib: float


def run_shell(command: str) -> str:
    result = subprocess.run(["bash", "-eo", "pipefail", "-c", command], capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(f"failed: {command}\n{result.stderr}")
    return result.stdout


def measure_command(command: str, run_count: int = 3) -> ResourceUsage:
    """The minimum of each measurement over `run_count` runs. bash has the finer clock; GNU time reports peak RSS."""
    Path("job.sh").write_text(command)
    script = "TIMEFORMAT='%3U %3S %3R'; { time command time -o mem -f %M bash -e job.sh > /dev/null 2> log; } 2>&1"
    measurements = [
        [*map(float, run_shell(f"{script} || {{ cat log >&2; false; }}; cat mem").split())] for _ in range(run_count)
    ]
    return ResourceUsage(
        min(u + s for u, s, _, _ in measurements),
        min(measurement[2] for measurement in measurements),
        min(measurement[3] for measurement in measurements) / 1024,
    )


def print_result(job: str, usage: ResourceUsage, comparison: str = "", baseline: ResourceUsage | None = None) -> None:
    ratio = f"{usage.cpu / baseline.cpu:.2f} times " if baseline else ""
    print(f"| {job} | {usage.cpu:.3g} s | {usage.mib:.0f} MiB | {ratio}{comparison} |", flush=True)


def check_program(program: str, job: str) -> bool:
    if not shutil.which(program):
        print(f"| {job} | | | skipped: {program} is not on the path |")
    return bool(shutil.which(program))


def profile_command(command: str, keys: str) -> Counter[str]:
    """The number of CPU samples for each value of perf's sort `keys`."""
    run_shell(f"perf record -q -o perf.data {command} > /dev/null")
    sample_counts: Counter[str] = Counter()
    for line in run_shell(f"perf report -q -i perf.data --stdio -n --sort {keys}").splitlines():
        if len(fields := line.split(maxsplit=2)) == 3:
            sample_counts[fields[2].strip()] += int(fields[1])
    return sample_counts


def compute_fraction(sample_counts: Counter[str], *substrings: str) -> float:
    return (
        sum(count for name, count in sample_counts.items() if any(word in name for word in substrings))
        / sample_counts.total()
    )
