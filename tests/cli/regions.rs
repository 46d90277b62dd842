//! `-r`, `-R` and `--regions-overlap`.

use crate::support::*;

fn list_ids(directory: &TestDirectory, options: &str) -> String {
    let records = [
        "chr1 1000 snv A T . . .",
        "chr1 100000 del N <DEL> . . END=100300",
        "chr1 100500 ins A ATTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTTT . . .",
        "chr2 5000 other A T . . .",
    ];
    let records = directory.run_svpipe(&format!("--bam made.bam {options}"), build_vcf("", &records)).unwrap_records();
    records.iter().map(|record| record.0[2].as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn regions_select_records_by_each_overlap_rule() {
    let directory = TestDirectory::new();
    directory.write_bam("made.bam", &build_heterozygous_reads("300D"));
    directory.write_file("a.bed", "chr1\t1000\t100000\n");
    directory.write_file("a.tsv", "CHROM\tFROM\tTO\r\n1\t1000\t1000\r\n\r\nchr2\t5000\r\n");
    for (options, expected) in [
        ("-r chr2,chr1:1000", "snv other"),
        ("-r chr1:100100-", "del ins"),
        ("-r chr1:100100-100500 --regions-overlap pos", "ins"),
        ("-r chr1:100100-100500 --regions-overlap 2", "del"),
        ("-R a.bed", "del"),
        ("-R a.tsv", "snv other"),
    ] {
        assert_eq!(list_ids(&directory, options), expected, "{options}");
    }
    for (regions, message) in [("chr9", "in neither"), ("chr1:9-5", "after the end"), ("chr1:1,000-2,000", "no commas")]
    {
        directory.run_svpipe(&format!("--bam made.bam -r {regions}"), build_vcf("", &[])).assert_error(&[message]);
    }
    for first_line in ["chr1\tNaN\t2000", "chr1\t\t2000"] {
        directory.write_file("a.tsv", format!("{first_line}\nchr2\t1\t9000\n"));
        directory.run_svpipe("--bam made.bam -R a.tsv", build_vcf("", &[])).assert_error(&["a.tsv:1"]);
    }
}

#[test]
fn joined_regions_equal_one_run_with_and_without_an_index() {
    let directory = TestDirectory::new();
    let expected = directory.run_svpipe("--bam reads.bam calls.vcf", "").unwrap_records();
    directory.run_svpipe("--bam reads.bam calls.vcf -o indexed.bcf -W", "").unwrap_stdout();
    directory.run_svpipe("--bam reads.bam calls.vcf -o indexed.vcf.gz -W=tbi", "").unwrap_stdout();
    // Every ninth record starts a region, so that regions cut through loci and separate mates.
    let mut starts: Vec<_> =
        expected.iter().step_by(9).map(|record| (record.0[0].as_str(), record.0[1].parse::<i64>().unwrap())).collect();
    starts.extend(expected.iter().map(|record| (record.0[0].as_str(), 1)));
    starts.sort_unstable();
    starts.dedup();
    for input in ["calls.vcf", "indexed.vcf.gz", "indexed.bcf"] {
        let joined = starts.iter().enumerate().flat_map(|(index, (contig, start))| {
            let end = starts
                .get(index + 1)
                .filter(|next| next.0 == *contig)
                .map_or(String::new(), |next| (next.1 - 1).to_string());
            directory
                .run_svpipe(&format!("--bam reads.bam -r {contig}:{start}-{end} --regions-overlap pos {input}"), "")
                .unwrap_records()
        });
        assert_eq!(
            joined.collect::<Vec<_>>(),
            directory.run_svpipe(&format!("--bam reads.bam {input}"), "").unwrap_records(),
            "{input}"
        );
    }
}

#[test]
fn an_index_is_used_and_a_distant_mate_is_found_through_it() {
    let directory = TestDirectory::new();
    let haplotype = [Part::on_chr1(50_000, 120_000), Part::on_chr2(300_000, 340_000)];
    directory.write_bam("made.bam", &sequence_carrier(&haplotype, Library::Long));
    let mut lines = vec![
        "chr1 120000 a N N[chr2:300001[ . . MATEID=b".to_string(),
        "chr1 120001 c N N[chr2:300002[ . . MATEID=d".into(),
    ];
    lines.extend((0..40_000).map(|index| format!("chr1 {} . A T . . .", 1_000_000 + index * 100)));
    lines.extend([
        "chr2 300001 b N ]chr1:120000]N . . MATEID=a".into(),
        "chr2 300002 d N ]chr1:120001]N . . MATEID=c".into(),
    ]);
    let calls = build_vcf("", &lines.iter().map(String::as_str).collect::<Vec<_>>());
    directory.run_svpipe("--bam made.bam -o all.vcf.gz -W", &calls).unwrap_stdout();
    let expected = directory.run_svpipe("--bam made.bam", &calls).unwrap_records().split_off(40_002);
    // A block between the mates is corrupt, so only an indexed read succeeds.
    let mut bytes = directory.read_bytes("all.vcf.gz");
    let middle = bytes.len() / 2;
    bytes[middle..middle + 50].fill(0);
    directory.write_file("all.vcf.gz", bytes);
    assert_eq!(directory.run_svpipe("--bam made.bam -r chr2 all.vcf.gz", "").unwrap_records(), expected);
    directory.run_svpipe("--bam made.bam all.vcf.gz", "").assert_error(&["all.vcf.gz"]);
}
