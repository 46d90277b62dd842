"""Long reads with errors. Rates and lengths are rounded from the real HG002 slices in bench/README.md."""

from __future__ import annotations

from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

BASES = np.frombuffer(b"ACGT", np.uint8)
COMPLEMENT = np.frombuffer(bytes.maketrans(b"ACGT", b"TGCA"), np.uint8)


@dataclass(frozen=True)
class Platform:
    median_length: int
    length_sigma: float
    error_rates: tuple[float, float, float]  # substitutions, insertions and deletions per base, in a median read
    error_sigma: float  # log-normal spread of the error rate between reads
    bursts_per_mb: tuple[float, float]  # spurious insertions, deletions of 30 bp and more
    chimera_fraction: float  # fraction of reads joined to another locus or to their own reverse strand
    qualities: bytes


PLATFORMS = {
    "hifi": Platform(17_000, 0.3, (0.0005, 0.001, 0.001), 0.8, (0.1, 0.02), 0.005, b"I" * 17 + b"DD<"),
    "ont": Platform(14_000, 0.8, (0.007, 0.005, 0.007), 0.7, (0.5, 0.8), 0.02, bytes(range(53, 76))),
    "clr": Platform(11_000, 0.5, (0.025, 0.07, 0.04), 0.25, (24.0, 5.0), 0.04, b"!"),
}


def add_bursts(rng: np.random.Generator, seq: np.ndarray, platform: Platform) -> np.ndarray:
    for is_deletion, rate in enumerate(platform.bursts_per_mb):
        for _ in range(rng.poisson(rate * len(seq) / 1e6)):
            pos, size = int(rng.integers(len(seq))), int(min(30 * (1 + rng.pareto(1.6)), 3_000, len(seq) // 4))
            if is_deletion:
                seq = np.delete(seq, slice(pos, pos + size))
            else:
                seq = np.insert(seq, pos, rng.choice(BASES, size, p=rng.dirichlet([1] * 4)))
    return seq


def add_errors(rng: np.random.Generator, seq: np.ndarray, platform: Platform) -> np.ndarray:
    """Substitutions anywhere; indels twice as likely inside a homopolymer."""
    scale = min(rng.lognormal(0, platform.error_sigma), 0.22 / sum(platform.error_rates))
    substitution_rate, insertion_rate, deletion_rate = (rate * scale for rate in platform.error_rates)
    weight = np.where(seq == np.roll(seq, 1), np.float32(1.6), np.float32(0.8))
    draw = rng.random(len(seq), np.float32)
    copies = np.ones(len(seq), np.int8)
    copies[draw < (insertion_rate + deletion_rate) * weight] = 2
    copies[draw < deletion_rate * weight] = 0
    out = np.repeat(seq, copies)
    inserted_indices = np.cumsum(copies, dtype=np.int32)[copies == 2] - 1
    changed = np.concatenate(
        [inserted_indices[::2], rng.integers(len(out), size=rng.binomial(len(out), substitution_rate * 4 / 3))]
    )
    out[changed] = rng.choice(BASES, len(changed))
    return out


def simulate_reads(rng: np.random.Generator, molecule: str, depth: float, platform: Platform, out: BinaryIO) -> None:
    genome = np.frombuffer(molecule.encode(), np.uint8)
    qualities = np.frombuffer(platform.qualities, np.uint8)

    def draw_fragment() -> np.ndarray:
        size = int(np.clip(rng.lognormal(np.log(platform.median_length), platform.length_sigma), 500, 150_000))
        pos = int(rng.integers(500 - size, len(genome) - 500))
        seq = genome[max(pos, 0) : pos + size]
        return COMPLEMENT[seq[::-1]] if rng.random() < 0.5 else seq

    base_count = 0
    while base_count < depth * len(genome):
        seq = draw_fragment()
        if rng.random() < platform.chimera_fraction:
            fold_back = COMPLEMENT[seq[::-1]][: int(rng.integers(250, len(seq) + 1))]
            seq = np.concatenate([seq, fold_back if rng.random() < 0.5 else draw_fragment()])
        base_count += len(seq)
        if (seq == ord("N")).mean() > 0.01:
            continue
        seq = add_errors(rng, add_bursts(rng, seq, platform), platform)
        qual = qualities[rng.integers(len(qualities), size=len(seq))]
        out.write(b"@%s\n%s\n+\n%s\n" % (f"r{rng.integers(1 << 62):x}".encode(), seq.tobytes(), qual.tobytes()))
