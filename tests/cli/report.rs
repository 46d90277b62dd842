//! The data of `svpipe report`, and `--stats`. `tests/tools` tests their rendering in a browser and in MultiQC.

use base64::prelude::*;
use flate2::read::GzDecoder;
use serde_json::Value;

use crate::support::*;

fn run_report(directory: &TestDirectory, options: &str, input: &str) -> Value {
    directory.run_svpipe(&format!("report -o page.html {options}"), input).unwrap_stdout();
    let page = directory.read_text("page.html");
    let (_, data) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

/// Every figure of the page's data.
fn decode_figures(data: &Value) -> Vec<Value> {
    let blocks =
        data["blocks"].as_array().unwrap().iter().map(|block| BASE64_STANDARD.decode(block.as_str().unwrap()).unwrap());
    blocks.flat_map(|bytes| serde_json::from_reader::<_, Vec<Value>>(GzDecoder::new(&bytes[..])).unwrap()).collect()
}

fn list_groups(plot: &Value) -> impl Iterator<Item = &Value> {
    plot["groups"].as_array().unwrap().iter()
}

#[test]
fn figure_groups_reads_by_haplotype_and_lists_competing_records() {
    let directory = TestDirectory::new();
    directory
        .write_bam("made.bam", &[build_long_reads(12, 100_000, "300D"), build_long_reads(9, 100_001, "120I")].concat());
    let records = [
        "chr1 100000 a N <DEL> . . SVLEN=-300",
        "chr1 100001 b N <INS> . . SVLEN=120",
        "chr1 100020 c N <DEL> . . SVLEN=-280",
    ];
    let data = run_report(&directory, "--bam made.bam --id c --picture cnnlsv,csv-filter", &build_vcf("", &records));
    assert_eq!([0, 1, 2].map(|index| data["calls"][index]["status"].as_str().unwrap()), ["PASS", "PASS", "Redundant"]);
    let figure = &decode_figures(&data)[2];
    assert_eq!([0, 1, 2].map(|index| figure["calls"][index][0].as_u64().unwrap()), [2, 0, 1]);
    let groups = list_groups(&figure["plots"][0])
        .map(|group| format!("{} {} {}", group["haplotype"][1], group["count"], group["support"]));
    assert_eq!(groups.collect::<Vec<_>>(), [r#"-300 12 "alt""#, r#"120 9 "nonAlt""#]);
    assert_eq!(figure["plots"][0]["images"].as_array().unwrap().len(), 2);
}

#[test]
fn every_figure_has_the_counts_of_its_record() {
    let directory = TestDirectory::new();
    for options in ["--bam reads.bam", "--bam reads.bam --genotype", "--bam reads.bam --ploidy 4 --min-af 0.05"] {
        let data =
            run_report(&directory, options, &directory.run_svpipe(&format!("{options} calls.vcf"), "").unwrap_stdout());
        let figures = decode_figures(&data);
        assert_eq!(figures.len(), 124);
        for figure in figures {
            let call = &data["calls"][figure["calls"][0][0].as_u64().unwrap() as usize];
            let count_reads = |supports: &[&str]| {
                let groups = list_groups(&figure["plots"][0])
                    .filter(|group| supports.contains(&group["support"].as_str().unwrap()));
                groups.map(|group| group["count"].as_u64().unwrap()).sum::<u64>()
            };
            let expected = ["dv", "dr"].map(|key| call[key].as_u64().unwrap_or(0));
            assert_eq!([count_reads(&["alt", "clipped"]), count_reads(&["nonAlt"])], expected, "{options}: {call}");
        }
    }
}

#[test]
fn calls_are_selected_by_region_or_by_distance_to_the_threshold() {
    let directory = TestDirectory::new();
    let filtered = directory.run_svpipe("--bam reads.bam calls.vcf", "").unwrap_stdout();
    let get_plotted_calls = |options: &str| {
        let data = run_report(&directory, &format!("--bam reads.bam {options}"), &filtered);
        let figures = data["run"]["selected"].as_array().unwrap().iter();
        figures.map(|index| data["calls"][index.as_u64().unwrap() as usize].clone()).collect::<Vec<_>>()
    };
    assert_eq!(get_plotted_calls("--region 1:55,100-55,110").iter().filter(|call| call["size"] == 220).count(), 3);
    let nearest_qual = get_plotted_calls("--nearest 1")[0]["qual"].as_f64().unwrap();
    let scored_records =
        parse_records(&filtered).into_iter().filter(|record| ["PASS", "LowScore"].contains(&record.get_filter()));
    let get_absolute_logit = |qual: f64| (10f64.powf(qual / 10.0) - 1.0).ln().abs();
    assert!(
        scored_records
            .flat_map(|record| record.0[5].parse())
            .all(|qual| get_absolute_logit(qual) >= get_absolute_logit(nearest_qual) - 0.01),
        "{nearest_qual}"
    );
    directory
        .run_svpipe("report --bam reads.bam -o x.html --id nothing", &filtered)
        .assert_error(&["<stdin>", "no SV has the ID"]);
    directory.run_svpipe("report --bam reads.bam -o x.html --region chr7", &filtered).assert_error(&["no SV lies in"]);
    directory.run_svpipe("report --bam reads.bam -o reads.bam", &filtered).assert_error(&["also an input"]);
    assert!(!directory.get_path("x.html").exists());
}

#[test]
fn stats_count_every_sv_once() {
    let directory = TestDirectory::new();
    let records = directory.score_testdata_calls("reads.bam --stats NA1_mqc.json");
    let stats: Value = serde_json::from_str(&directory.read_text("NA1_mqc.json")).unwrap();
    let counts = stats["data"]["NA1"].as_object().unwrap();
    assert_eq!(counts.values().map(|count| count.as_u64().unwrap()).sum::<u64>(), records.len() as u64);
    assert_eq!(counts["LowScore"], records.iter().filter(|record| record.get_filter().contains("LowScore")).count());
}
