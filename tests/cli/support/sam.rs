//! Builds synthetic alignments as SAM lines.

pub const SAM_CONTIG_HEADER: &str = "@SQ\tSN:chr1\tLN:240000000\n@SQ\tSN:chr2\tLN:1000000\n@SQ\tSN:chrM\tLN:16569\n";

/// Builds a SAM record without SEQ. `start` is 0-based.
pub fn build_sam_record(name: &str, flag: u16, contig: &str, start: i64, cigar: &str) -> String {
    format!("{name}\t{flag}\t{contig}\t{}\t60\t{cigar}\t*\t0\t0\t*\t*", start + 1)
}

/// Builds reads on both strands of chr1, with `event_cigar` at `position` and flanks of about 4 kb.
pub fn build_long_reads(read_count: i64, position: i64, event_cigar: &str) -> Vec<String> {
    let build_read = |index: i64| {
        let flank_length = 3_000 + index * 137 % 2_000;
        let cigar = format!("500M1I{}M{event_cigar}2000M1D{}M", flank_length - 500, 6_000 - flank_length);
        build_sam_record(
            &format!("{position}_{event_cigar}_{index}"),
            16 * (index % 2) as u16,
            "chr1",
            position - flank_length,
            &cigar,
        )
    };
    (0..read_count).map(build_read).collect()
}

/// Builds split reads whose primary alignment ends at `from` and whose supplementary alignment continues from `to`,
/// on the reverse strand if `inverted`.
pub fn build_split_reads(read_count: i64, from: (&str, i64), to: (&str, i64), inverted: bool) -> Vec<String> {
    let build_read = |read_index: i64| {
        let (name, first_length, second_length) =
            (format!("{from:?}{to:?}{read_index}").replace(' ', ""), 3_000 + read_index * 97, 4_000 - read_index * 61);
        let segments = [
            (0, from.0, from.1 - first_length, format!("{first_length}M{second_length}S")),
            match inverted {
                true => (2064, to.0, to.1 - second_length, format!("{second_length}M{first_length}S")),
                false => (2048, to.0, to.1, format!("{first_length}S{second_length}M")),
            },
        ];
        [0, 1].map(|segment_index| {
            let ((flag, contig, start, cigar), other_segment) =
                (&segments[segment_index], &segments[1 - segment_index]);
            let strand = if other_segment.0 & 16 == 0 { '+' } else { '-' };
            let tag = format!("SA:Z:{},{},{strand},{},60,0;", other_segment.1, other_segment.2 + 1, other_segment.3);
            format!("{}\t{tag}", build_sam_record(&name, *flag, contig, *start, cigar))
        })
    };
    (0..read_count).flat_map(build_read).collect()
}

/// Builds 10 kb reads without SVs that cover chr1 from `start` to `end` at uniform `depth`.
pub fn build_uniform_coverage(depth: i64, start: i64, end: i64) -> Vec<String> {
    let starts = (start - 9_000..end - 1_000).step_by((10_000 / depth) as usize);
    let build_read = |position: i64| {
        let (read_start, read_end) = (position.max(start), (position + 10_000).min(end));
        build_sam_record(
            &format!("{depth}x{start}-{end}:{position}"),
            0,
            "chr1",
            read_start,
            &format!("300M1I{}M", read_end - read_start - 300),
        )
    };
    starts.map(build_read).collect()
}

/// Builds 2 x 150 bp pairs at 30x around chr1:100,000, with a heterozygous 2 kb deletion there if `with_deletion`.
pub fn build_read_pairs(with_deletion: bool) -> Vec<String> {
    let build_pair = |pair_index: i64| {
        let (start, insert_size) = (97_000 + pair_index * 10, 380 + pair_index * 37 % 140);
        let deletion_length = if with_deletion && pair_index % 2 == 0 { 2_000 } else { 0 };
        let align_read = |position: i64| match 100_000 - position {
            _ if deletion_length == 0 => (position, "150M".to_string()),
            150.. => (position, "150M".into()),
            bases_before_breakpoint @ 75.. => {
                (position, format!("{bases_before_breakpoint}M{}S", 150 - bases_before_breakpoint))
            }
            bases_before_breakpoint @ 1.. => {
                (102_000, format!("{bases_before_breakpoint}S{}M", 150 - bases_before_breakpoint))
            }
            _ => (position + deletion_length, "150M".into()),
        };
        let reads = [(99, align_read(start)), (147, align_read(start + insert_size - 150))];
        [0, 1].map(|mate_index| {
            let ((flag, (position, cigar)), mate_position) = (&reads[mate_index], reads[1 - mate_index].1.0);
            build_sam_record(&format!("p{pair_index}"), *flag, "chr1", *position, cigar)
                .replace("*\t0\t0", &format!("=\t{}\t0", mate_position + 1))
        })
    };
    (0..800).flat_map(build_pair).collect()
}

/// Builds 24 long reads at chr1:100,000, of which 12 have `event_cigar`.
pub fn build_heterozygous_reads(event_cigar: &str) -> Vec<String> {
    [build_long_reads(12, 100_000, event_cigar), build_long_reads(12, 100_000, "")].concat()
}
