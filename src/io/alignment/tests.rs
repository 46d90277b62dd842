//! Compares the records that queries return between formats, and with a full scan.

use std::path::Path;
use std::process::Command;

use super::*;
use crate::genome::Interval;

/// Runs `script` in a new directory, with `$TESTDATA` set.
fn run_script(script: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let mut command = Command::new("bash");
    command.args(["-eo", "pipefail", "-c", script]).current_dir(&directory);
    assert!(command.env("TESTDATA", concat!(env!("CARGO_MANIFEST_DIR"), "/testdata")).status().unwrap().success());
    directory
}

/// Each mapped record that overlaps `interval` of any contig, as text, with its name first.
fn format_records(directory: &Path, name: &str, reference: Option<&str>, interval: Interval) -> Vec<String> {
    let (location, reference) = (AlignmentPath::new(name, directory), reference.map(|name| directory.join(name)));
    let selection = [(&location, ReadGroupSelection::All)].into_iter();
    let AlignmentFiles { files, contigs } = AlignmentFiles::open_files(selection, reference.as_deref()).unwrap();
    let intervals = (0..contigs.list_names().count()).map(|contig| (contig, interval));
    let query = Query::new(files[0].get_contigs(&contigs), intervals);
    let mut lines = Vec::new();
    let mut format_record = |record: &sink::RawAlignment| {
        let operations = record.cigar.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
        let sum_lengths = |codes: &[u32]| -> u32 {
            operations
                .clone()
                .filter(|operation| codes.contains(&(operation & 0xf)))
                .map(|operation| operation >> 4)
                .sum()
        };
        let end = record.start + i64::from(sum_lengths(&[0, 2, 3]));
        if !record.flags.is_unmapped() && interval.overlaps_interval(Interval::new(record.start, end)) {
            let name = record.name.unwrap_or_default().escape_ascii();
            let fields = (record.flags, record.contig, record.start, record.mate, record.mapq);
            let tags = ([*b"SA", *b"RG"].map(record.text_tag), [*b"NM", *b"AS"].map(record.number_tag));
            let bases = (record.bases)(0..sum_lengths(&[0, 1, 4]) as usize).map(String::from_utf8);
            lines.push(format!("{name} {fields:?} {tags:?} {:?} {bases:?}", operations.collect::<Vec<_>>()));
        }
    };
    files[0].scan_records(&query, &mut format_record).unwrap();
    lines
}

#[test]
fn cached_tiles_are_reused_unless_they_lack_an_excerpt() {
    let location = AlignmentPath::new("reads.bam", Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/testdata")));
    let selection = [(&location, ReadGroupSelection::All); 2].into_iter();
    let AlignmentFiles { files, contigs } = AlignmentFiles::open_files(selection, None).unwrap();
    let window = Window { contig: 0, interval: Interval::new(20_000, 20_100) };
    let load_tiles = |file_index: usize, excerpts: &[Window]| {
        let tiles = Tiles::new(window.list_tiles(), false).request_excerpts(excerpts.iter().cloned());
        tiles.load_alignments(&files[file_index..=file_index], &contigs).unwrap()
    };
    let first = load_tiles(0, &[]);
    first.cache_tiles(window.list_tiles(), &files[..1]);
    let windows = std::slice::from_ref(&window);
    let is_shared = |tiles: &Tiles| {
        let [a, b] = [&first, tiles].map(|tiles| tiles.find_in_windows(windows, ReadType::Long));
        assert_eq!(a.len(), b.len());
        std::ptr::eq(a[0], b[0])
    };
    assert_eq!(
        [load_tiles(0, &[]), load_tiles(1, &[]), load_tiles(0, windows)].each_ref().map(is_shared),
        [true, false, false]
    );
}

/// Pairs with mates in other slices and contigs, unmapped mates, every CIGAR operation, and SEQ `*`.
const WRITE_PAIRS: &str = r#"awk -v OFS='\t' 'BEGIN {
    print "@SQ", "SN:chr1", "LN:140000"; print "@SQ", "SN:chr2", "LN:70000"
    print "@RG", "ID:a", "SM:s"; print "@RG", "ID:b", "SM:s"
    split("20M 2H3S5M2I4M7D6M 9M1P1I90N10M 1I18M1S", cigars, " ")
    for (i = 0; i < 600; i++) {
        start = 1 + i * 100; mate = start + 1 + i * i % 900; contig = i % 7 ? "chr1" : "chr2"; is_unmapped = i % 11 == 0
        if (is_unmapped) { mate = start; contig = "chr1" }
        tags = "RG:Z:" (i % 2 ? "a" : "b") "\tAS:i:" (i - 200) * i "\tML:B:C,1,2"; bases = "ACGTNRACGTTTGACCAGTA"
        print "p" i, is_unmapped ? 73 : 97, "chr1", start, i % 256, cigars[i % 4 + 1], contig, mate, 0, bases, bases, tags
        if (is_unmapped) print "p" i, 133, contig, mate, 0, "*", "chr1", start, 0, bases, bases, tags
        else print "p" i, 145, contig, mate, 60, "20M", "chr1", start, 0, i % 5 ? bases : "*", "*", tags
    }
}' | samtools fixmate - -"#;

#[test]
#[ignore = "needs samtools"]
fn cram_records_equal_bam_records_for_every_encoding() {
    let encodings = [
        ("version=3.0,seqs_per_slice=50,slices_per_container=3", Some("ref.fa")),
        ("version=3.0,multi_seq_per_slice=1,use_bzip2=1,use_lzma=1", Some("ref.fa.gz")),
        ("version=3.1,seqs_per_slice=70", Some("ref.fa")),
        ("version=3.1,archive", Some("ref.fa")),
        ("level=0,store_nm=1", Some("ref.fa")),
        ("embed_ref=1,seqs_per_slice=70", None),
        ("no_ref=1,multi_seq_per_slice=1", None),
    ];
    for source in [WRITE_PAIRS, "samtools view -h $TESTDATA/reads.bam"] {
        let mut script = format!(
            "cp $TESTDATA/ref.fa* .; bgzip -k ref.fa; samtools faidx ref.fa.gz
            {source} | samtools sort | samtools calmd -Q -b - ref.fa > reads.bam 2> /dev/null; samtools index reads.bam"
        );
        for (index, (options, _)) in encodings.iter().enumerate() {
            script += &format!(
                "\nsamtools view -T ref.fa -O cram,{options} -o {index}.cram reads.bam; samtools index {index}.cram"
            );
        }
        let directory = run_script(&script);
        for interval in [Interval::new(0, 140_000), Interval::new(20_000, 23_000)] {
            let expected = format_records(directory.path(), "reads.bam", None, interval);
            assert!(expected.len() > 10);
            for (index, &(options, reference)) in encodings.iter().enumerate() {
                let records = format_records(directory.path(), &format!("{index}.cram"), reference, interval);
                assert_eq!(records.len(), expected.len(), "{options}");
                records.iter().zip(&expected).for_each(|(record, expected)| assert_eq!(record, expected, "{options}"));
            }
        }
    }
}

#[test]
#[ignore = "needs samtools"]
fn bam_queries_return_every_overlapping_record_once() {
    // Reads of 100 bp to 3 Mb, across the boundaries of bins and of index windows.
    let get_interval =
        |index: i64| Interval::new(index * 9_001, index * 9_001 + 100 + (index * index % 173).pow(4) / 300);
    let directory = run_script(
        r#"awk -v OFS='\t' 'BEGIN { print "@SQ", "SN:a", "LN:1"; print "@SQ", "SN:b", "LN:40000000"
            for (i = 0; i < 3000; i++) print i, 0, "b", i * 9001 + 1, 60, 100 + int((i * i % 173) ^ 4 / 300) "M", "*", 0, 0, "*", "*"
        }' | samtools view -b -o reads.bam
        samtools index reads.bam bai; samtools index -c reads.bam csi; samtools index -m 9 reads.bam fine_csi"#,
    );
    for (start, end) in
        [(0, 1), (8_388_607, 8_388_609), (1 << 23, 9 << 20), (5_000_000, 26_000_000), (28_000_000, 1 << 40)]
    {
        let interval = Interval::new(start, end);
        let expected: Vec<_> = (0..3000).filter(|&index| get_interval(index).overlaps_interval(interval)).collect();
        for index_name in ["bai", "csi", "fine_csi"] {
            let records = format_records(directory.path(), &format!("reads.bam##idx##{index_name}"), None, interval);
            let names: Vec<i64> = records.iter().map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect();
            assert!(!names.is_empty() && names == expected, "{index_name} {interval:?}");
        }
    }
}
