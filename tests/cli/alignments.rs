//! BAM and CRAM input: equivalent encodings, flags, indexes, contig aliases and subsampling.

use crate::support::*;

/// Scores `calls.vcf` after applying `rewrite_columns` to each SAM record of `reads.bam`.
fn score_rewritten_alignments(directory: &TestDirectory, rewrite_columns: impl Fn(&mut Vec<String>)) -> Vec<VcfRecord> {
    let (header, alignments) = directory.read_testdata_sam();
    let rewritten = alignments.iter().map(|alignment| {
        let mut columns = alignment.split('\t').map(String::from).collect();
        rewrite_columns(&mut columns);
        columns.join("\t")
    });
    directory.write_bam_with_header("made.bam", &header, &rewritten.collect::<Vec<_>>());
    directory.score_testdata_calls("made.bam")
}

fn parse_cigar(cigar: &str) -> Vec<(usize, char)> {
    let tokens = cigar.split_inclusive(|character: char| !character.is_ascii_digit());
    tokens.map(|token| (token[..token.len() - 1].parse().unwrap(), token.chars().last().unwrap())).collect()
}

#[test]
fn hard_clips_and_extended_cigar_operations_do_not_affect_output() {
    let directory = TestDirectory::new();
    let expected = directory.score_testdata_calls("reads.bam");
    let hard_clipped = score_rewritten_alignments(&directory, |columns| {
        let operations = parse_cigar(&columns[5]);
        let get_clip_length = |operation: Option<&(usize, char)>| {
            operation.filter(|operation| operation.1 == 'S').map_or(0, |operation| operation.0)
        };
        if columns[9] != "*" {
            columns[9] = columns[9]
                [get_clip_length(operations.first())..columns[9].len() - get_clip_length(operations.last())]
                .into();
        }
        (columns[5], columns[10]) = (columns[5].replace('S', "H"), "*".into());
    });
    assert_eq!(hard_clipped, expected);
    let extended_cigar = score_rewritten_alignments(&directory, |columns| {
        let operations = parse_cigar(&columns[5]).into_iter().map(|operation| match operation {
            (length @ 2.., 'M') => format!("{}=1X", length - 1),
            (length, code) => format!("{length}{code}"),
        });
        columns[5] = operations.collect();
    });
    assert_eq!(extended_cigar, expected);
}

#[test]
fn only_the_sa_tag_is_required_and_malformed_entries_are_skipped() {
    let directory = TestDirectory::new();
    let sa_tag_only = score_rewritten_alignments(&directory, |columns| {
        let sa_entries = columns[11..].iter().find_map(|tag| tag.strip_prefix("SA:Z:")).unwrap_or_default();
        let tag = format!("SA:Z:chr1,5,+,-3S9M,60,0;chr9,5,+,9M,60,0;junk;chr1,0,?,,,;{sa_entries}");
        columns.splice(9.., ["*".into(), "*".into(), tag]);
    });
    assert_eq!(sa_tag_only, directory.score_testdata_calls("reads.bam"));
    assert!(
        directory.run_svpipe("--bam made.bam calls.vcf", "").stderr.contains("made.bam: skipped a malformed SA entry")
    );
}

#[test]
fn long_cigar_is_read_from_the_cg_tag() {
    let cigar = format!("{}300D4000M", "20M1I20M1D".repeat(17_000));
    let alignments: Vec<_> = (0..10)
        .map(|index| build_sam_record(&format!("r{index}"), 0, "chr1", 1_000_000 - 41 * 17_000, &cigar))
        .collect();
    let bases = "A".repeat(41 * 17_000 + 4_000);
    let alignments: Vec<_> = alignments.iter().map(|read| read.replace("*\t*", &format!("{bases}\t*"))).collect();
    let records = TestDirectory::new().score_records(&alignments, &["chr1 1000000 a N <DEL> . PASS SVLEN=-300"]);
    assert_eq!((records[0].get_filter(), records[0].get_info("SVP_DV")), ("PASS", Some("10")));
}

#[test]
fn secondary_qc_failed_and_duplicate_alignments_are_ignored() {
    let flagged =
        [4, 256, 512, 1024].map(|flag| build_sam_record(&format!("f{flag}"), flag, "chr1", 97_000, "3000M300D3000M"));
    let spliced = (0..5).map(|index| build_sam_record(&format!("n{index}"), 0, "chr1", 97_000, "3000M300N3000M"));
    let alignments = [build_long_reads(10, 100_000, ""), flagged.to_vec(), spliced.collect()].concat();
    let records = TestDirectory::new().score_records(&alignments, &["chr1 100000 a N <DEL> . PASS SVLEN=-300"]);
    assert_eq!((records[0].get_filter(), records[0].get_info("SVP_DV")), ("LowScore", Some("0")));
}

#[test]
fn alignment_files_of_one_sample_are_pooled() {
    let directory = TestDirectory::new();
    let (header, alignments) = directory.read_testdata_sam();
    let (odd, even): (Vec<_>, Vec<_>) = alignments.into_iter().partition(|alignment| alignment.as_bytes()[4] % 2 == 1);
    directory.write_bam_with_header("odd.bam", &header, &odd);
    // The second file has a different contig order and no `chr` prefix.
    let even: Vec<_> = even.iter().map(|alignment| alignment.replace("chr1", "1").replace("chr2", "2")).collect();
    directory.write_bam_with_header("even.bam", "@SQ\tSN:2\tLN:70000\n@SQ\tSN:1\tLN:140000\n", &even);
    assert_eq!(directory.score_testdata_calls("odd.bam --bam even.bam"), directory.score_testdata_calls("reads.bam"));
}

#[test]
fn contigs_match_by_alias() {
    let directory = TestDirectory::new();
    let alignments: Vec<_> =
        build_long_reads(10, 8_000, "300D").iter().map(|read| read.replace("chr1", "NC_1")).collect();
    let mitochondrial: Vec<_> = alignments.iter().map(|read| read.replace("NC_1", "chrM")).collect();
    directory.write_bam_with_header(
        "made.bam",
        "@SQ\tSN:NC_1\tLN:90000\tAN:one,uno\n@SQ\tSN:chrM\tLN:16571\n",
        &[alignments, mitochondrial].concat(),
    );
    let input = build_vcf("", &["uno 8000 a N <DEL> . . SVLEN=-300", "MT 8000 b N <DEL> . . SVLEN=-300"]);
    assert_eq!(get_statuses(&directory.run_svpipe("--bam made.bam", &input).unwrap_records()), ["PASS", "PASS"]);
    let mismatched_mt_length = input.replace("#CHROM", "##contig=<ID=MT,length=16569>\n#CHROM");
    assert_eq!(
        get_statuses(&directory.run_svpipe("--bam made.bam", mismatched_mt_length).unwrap_records()),
        ["PASS", "NoContig"]
    );
}

#[test]
fn index_path_may_be_explicit_or_omit_the_bam_suffix() {
    let directory = TestDirectory::new();
    let expected = directory.score_testdata_calls("reads.bam");
    directory
        .run_shell("mv reads.bam.bai reads.bai; cp reads.bai elsewhere.index; cp reads.bam a=b.bam")
        .unwrap_stdout();
    assert_eq!(directory.score_testdata_calls("reads.bam"), expected);
    assert_eq!(directory.score_testdata_calls("a=b.bam##idx##elsewhere.index"), expected);
    directory.run_shell("touch -d 2001-01-01 elsewhere.index").unwrap_stdout();
    let result = directory.run_svpipe("--bam a=b.bam##idx##elsewhere.index calls.vcf", "");
    assert!(result.unwrap_records() == expected && result.stderr.contains("older than its reads"));
}

#[test]
fn high_depth_is_subsampled_uniformly_and_large_sv_is_scored_at_its_breakpoints() {
    let directory = TestDirectory::new();
    // All ALT reads start after the reference reads, so keeping only the first reads would discard them.
    let pileup = (0..100_000).map(|index| match index < 70_000 {
        true => build_sam_record(&format!("r{index}"), 0, "chr1", 97_000, "6000M"),
        false => build_sam_record(&format!("r{index}"), 0, "chr1", 98_000, "2000M300D3000M"),
    });
    let alignments = [pileup.collect(), build_long_reads(20, 200_100_000, "")].concat();
    let records = directory.score_records(
        &alignments,
        &["chr1 100000 a N <DEL> . . SVLEN=-300", "chr1 100000 b N <INV> . . END=200100000"],
    );
    let [alt_count, ref_count] =
        ["SVP_DV", "SVP_DR"].map(|key| records[0].get_info(key).unwrap().parse::<u32>().unwrap());
    assert_eq!(get_statuses(&records), ["PASS", "LowScore"]);
    assert!(alt_count + ref_count == 200 && (40..=80).contains(&alt_count), "{alt_count} and {ref_count}");
}

#[test]
#[ignore = "needs samtools"]
fn csi_and_every_cram_encoding_match_bam() {
    let directory = TestDirectory::new();
    let expected = directory.score_testdata_calls("reads.bam");
    directory.run_shell("cp reads.bam csi.bam; samtools index -m 12 csi.bam").unwrap_stdout();
    assert_eq!(directory.score_testdata_calls("csi.bam"), expected);
    let encodings = [
        ("version=3.0", " --reference ref.fa"),
        ("version=3.1,seqs_per_slice=40", " --reference ref.fa"),
        ("embed_ref=1", ""),
        ("no_ref=1", ""),
        ("no_ref=1,multi_seq_per_slice=1", ""),
    ];
    for (options, reference) in encodings {
        directory
            .run_shell(&format!("samtools view -T ref.fa -O cram,{options} -o a.cram reads.bam; samtools index a.cram"))
            .unwrap_stdout();
        // `--reference` also corrects depth for GC content.
        let expected = directory.score_testdata_calls(&format!("reads.bam{reference}"));
        assert_eq!(directory.score_testdata_calls(&format!("a.cram{reference}")), expected, "{options}");
    }
}

#[test]
#[ignore = "needs samtools"]
fn csi_supports_positions_beyond_the_bai_limit() {
    let directory = TestDirectory::new();
    directory.write_file(
        "a.sam",
        format!("@SQ\tSN:chr1\tLN:900000000\n{}\n", build_long_reads(10, 800_000_000, "300D").join("\n")),
    );
    directory.run_shell("samtools sort -o a.bam a.sam; samtools index -c a.bam").unwrap_stdout();
    assert_eq!(
        get_statuses(
            &directory
                .run_svpipe("--bam a.bam", build_vcf("", &["chr1 800000000 a N <DEL> . . SVLEN=-300"]))
                .unwrap_records()
        ),
        ["PASS"]
    );
}

#[test]
fn corrupt_bam_block_error_names_the_region() {
    let directory = TestDirectory::new();
    directory.write_bam("made.bam", &build_uniform_coverage(100, 100_000, 1_000_000));
    let mut bytes = directory.read_bytes("made.bam");
    let length = bytes.len();
    bytes[length * 2 / 5..length * 3 / 5].fill(0);
    directory.write_file("made.bam", bytes);
    directory
        .run_svpipe("--bam made.bam", build_vcf("", &["chr1 555000 a N <DEL> . . SVLEN=-300"]))
        .assert_error(&["made.bam: cannot read chr1:55", "corrupt"]);
}

#[test]
fn unusable_reference_is_rejected_before_any_output() {
    let directory = TestDirectory::new();
    let script = "cp ref.fa unindexed.fa; gzip < ref.fa > gzip.fa.gz; cp ref.fa.fai gzip.fa.gz.fai
        head -c 200000 ref.fa > truncated.fa; cp ref.fa.fai truncated.fa.fai
        sed '1s/$/ a new description/' ref.fa > edited.fa; cp ref.fa.fai edited.fa.fai
        cp ref.fa shorter.fa; sed s/140000/139999/ ref.fa.fai > shorter.fa.fai
        cp ref.fa renamed.fa; sed s/chr/scaffold/ ref.fa.fai > renamed.fa.fai";
    directory.run_shell(script).unwrap_stdout();
    for (path, cause) in [
        ("missing.fa", "check the path"),
        ("unindexed.fa", "samtools faidx"),
        ("gzip.fa.gz", "bgzip"),
        ("truncated.fa", "truncated"),
        ("edited.fa", "stale"),
        ("shorter.fa", "chr1 has 139999 bases, but 140000"),
        ("renamed.fa", "none of the reads' contigs"),
    ] {
        directory
            .run_svpipe(&format!("--bam reads.bam --reference {path} calls.vcf"), "")
            .assert_error(&[&format!("--reference {path}"), cause])
            .assert_no_stdout();
    }
}

#[test]
#[ignore = "needs samtools"]
fn cram_contig_missing_from_the_fasta_is_an_error_only_if_it_has_reads() {
    let directory = TestDirectory::new();
    let script = "samtools faidx ref.fa chr1 > chr1.fa; samtools faidx chr1.fa
        samtools view -C -T ref.fa -o all.cram reads.bam; samtools index all.cram
        samtools view -C -T ref.fa -o chr1.cram reads.bam chr1; samtools index chr1.cram";
    directory.run_shell(script).unwrap_stdout();
    let input = build_vcf("", &["chr1 50000 a N <DEL> . . SVLEN=-300"]);
    directory
        .run_svpipe("--bam all.cram --reference chr1.fa", &input)
        .assert_error(&["all.cram", "contig chr2", "chr1.fa lacks"])
        .assert_no_stdout();
    assert_eq!(
        directory.run_svpipe("--bam chr1.cram --reference chr1.fa", &input).unwrap_records(),
        directory.run_svpipe("--bam reads.bam --reference chr1.fa", &input).unwrap_records()
    );
}

#[test]
#[ignore = "needs samtools"]
fn wrong_reference_is_detected_by_the_slice_md5_or_else_the_contig_md5() {
    let directory = TestDirectory::new();
    let script = "sed '500y/ACGT/CGTA/' ref.fa > changed.fa; samtools faidx changed.fa
        for flag in 0 1; do
            samtools view -T ref.fa -O cram,seqs_per_slice=20,multi_seq_per_slice=$flag -o $flag.cram reads.bam
            samtools index $flag.cram
        done";
    directory.run_shell(script).unwrap_stdout();
    let run_filter = |path: &str, position: i64| {
        let input = build_vcf("", &[&format!("chr1 {position} a N <DEL> . . SVLEN=-300")]);
        directory.run_svpipe(&format!("--bam {path} --reference changed.fa"), input)
    };
    for path in ["0.cram", "1.cram"] {
        run_filter(path, 50_000).assert_error(&[path, "changed.fa", "chr1:", "MD5"]).assert_no_stdout();
    }
    // Slices that have an MD5 need no other part of the contig.
    assert_eq!(run_filter("0.cram", 120_000).unwrap_records(), run_filter("reads.bam", 120_000).unwrap_records());
}

#[test]
#[ignore = "needs samtools"]
fn cram_without_mapped_reads_matches_bam() {
    let directory = TestDirectory::new();
    let script = "samtools view -H -b -o empty.bam reads.bam; samtools index empty.bam
        samtools view -T ref.fa -O cram,version=3.0 -o empty.cram empty.bam; samtools index empty.cram";
    directory.run_shell(script).unwrap_stdout();
    // Some writers add a container with a compression header and no slice. The EOF container ends with such a header.
    let bytes = directory.read_bytes("empty.cram");
    let (start, eof_container) = bytes.split_at(bytes.len() - 38);
    let (header, mut crc) = ([15, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0], flate2::Crc::new());
    crc.update(&header);
    let parts = [start, &header, &crc.sum().to_le_bytes(), &eof_container[23..], eof_container];
    directory.write_file("container.cram", parts.concat());
    let expected = directory.run_svpipe("--no-version --bam empty.bam calls.vcf", "");
    for path in ["empty.cram", "container.cram##idx##empty.cram.crai"] {
        let result = directory.run_svpipe(&format!("--no-version --bam {path} calls.vcf"), "");
        assert_eq!((result.status, &result.stdout), (expected.status, &expected.stdout), "{}", result.stderr);
        assert!(!result.stderr.contains("stale"), "{}", result.stderr);
    }
}

#[test]
#[ignore = "needs samtools"]
fn cram_count_may_exceed_the_open_file_limit() {
    let directory = TestDirectory::new();
    let script = "samtools view -C -T ref.fa -o a.cram reads.bam; samtools index a.cram; ulimit -n 16
        svpipe --threads 1 --reference ref.fa $(printf -- '--bam a.cram %.0s' {1..20}) calls.vcf";
    assert_eq!(directory.run_shell(script).unwrap_records().len(), directory.score_testdata_calls("reads.bam").len());
}
