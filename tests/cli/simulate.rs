//! `svpipe simulate`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rand::{RngExt, SeedableRng};

use crate::support::*;

const SIMULATE_COMMAND: &str = "simulate --reference ref.fa";
const KMER_LENGTH: usize = 32;

fn read_sequences(directory: &TestDirectory, name: &str) -> Vec<String> {
    directory.read_text(name).split('>').skip(1).map(|fasta_record| fasta_record.lines().skip(1).collect()).collect()
}

fn reverse_complement(bases: &str) -> String {
    bases.chars().rev().map(|base| char::from(b"TGCA"["ACGT".find(base).unwrap()])).collect()
}

fn iter_kmers(bases: &str) -> impl Iterator<Item = &str> {
    (KMER_LENGTH..=bases.len()).map(|end| &bases[end - KMER_LENGTH..end])
}

/// Writes random.fa, with the contigs `0` and `1`. It has no repeats, so each k-mer has one position.
fn write_random_reference(directory: &TestDirectory, contig_length: usize) -> [String; 2] {
    let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(99);
    let contigs: [String; 2] =
        [0; 2].map(|_| (0..contig_length).map(|_| char::from(b"ACGT"[rng.random_range(0..4)])).collect());
    directory.write_file("random.fa", format!(">0\n{}\n>1\n{}\n", contigs[0], contigs[1]));
    contigs
}

/// The ALT sequence of a sequence-resolved or breakend record, with `KMER_LENGTH` flanking bases on each side.
fn build_alt_sequence(record: &VcfRecord, contigs: &[String; 2]) -> String {
    let parse_index = |text: &str| text.parse::<usize>().unwrap();
    let (contig, start) = (&contigs[parse_index(&record.0[0])], parse_index(&record.0[1]) - 1);
    let (end, alt) = (start + record.0[3].len(), &record.0[4]);
    assert_eq!(contig[start..end], record.0[3]);
    let (left, right) = (&contig[start - KMER_LENGTH..start], &contig[end..end + KMER_LENGTH]);
    let [prefix, mate, suffix] = alt.split(['[', ']']).collect::<Vec<_>>()[..] else {
        return format!("{left}{alt}{right}");
    };
    let (mate_contig, mate_pos) = mate.split_once(':').unwrap();
    let (mate_contig, mate_pos) = (&contigs[parse_index(mate_contig)], parse_index(mate_pos));
    let (mate_left, mate_right) =
        (&mate_contig[mate_pos - KMER_LENGTH..mate_pos], &mate_contig[mate_pos - 1..][..KMER_LENGTH]);
    match (suffix.is_empty(), alt.contains('[')) {
        (true, true) => format!("{left}{prefix}{mate_right}"),
        (true, false) => format!("{left}{prefix}{}", reverse_complement(mate_left)),
        (false, true) => format!("{}{suffix}{right}", reverse_complement(mate_right)),
        (false, false) => format!("{mate_left}{suffix}{right}"),
    }
}

/// Simulates the sites of `spec`, and asserts that the truth set states exactly the junctions of each haplotype.
fn simulate_and_verify_truth(spec: &str) -> Vec<VcfRecord> {
    let directory = TestDirectory::new();
    let contigs = write_random_reference(&directory, 150_000);
    let join_strands = |bases: &String| format!("{bases} {} ", reverse_complement(bases));
    let reference: String = contigs.iter().map(join_strands).collect();
    let reference_kmers: HashSet<_> = iter_kmers(&reference).collect();
    directory
        .run_svpipe(&format!("simulate --reference random.fa --plant {spec} --haplotypes -o a"), "")
        .unwrap_stdout();
    let truth = parse_records(&directory.read_text("a/truth.vcf"));
    for (haplotype, molecules) in read_sequences(&directory, "a/haplotypes.fa").chunks(2).enumerate() {
        let both_strands: String = molecules.iter().map(join_strands).collect();
        let mut alt_sequences = String::new();
        for record in &truth {
            let alt_sequence = build_alt_sequence(record, &contigs);
            let is_carried = record.0[9].as_bytes()[2 * haplotype] == b'1';
            assert_eq!(both_strands.contains(&alt_sequence), is_carried, "haplotype {haplotype}: {record:?}");
            if is_carried {
                alt_sequences += &join_strands(&alt_sequence);
            }
        }
        let truth_kmers: HashSet<_> = iter_kmers(&alt_sequences).collect();
        for kmer in molecules.iter().flat_map(|molecule| iter_kmers(molecule)) {
            assert!(reference_kmers.contains(kmer) || truth_kmers.contains(kmer), "no record has {kmer}");
        }
    }
    for record in truth.iter().filter(|record| is_breakend(record)) {
        let mate = truth.iter().find(|mate| record.get_info("MATEID") == Some(&mate.0[2])).unwrap();
        assert_eq!(mate.get_info("MATEID"), Some(&*record.0[2]));
        assert_eq!(record.0[4].split(['[', ']']).nth(1).unwrap(), format!("{}:{}", mate.0[0], mate.0[1]));
    }
    truth
}

fn is_breakend(record: &VcfRecord) -> bool {
    record.get_info("SVTYPE") == Some("BND")
}

/// Whether a breakend joins opposite strands.
fn is_inverted(record: &VcfRecord) -> bool {
    record.0[4].starts_with('[') || record.0[4].ends_with(']')
}

fn get_pos(record: &VcfRecord) -> i64 {
    record.0[1].parse().unwrap()
}

fn group_by_event(truth: &[VcfRecord]) -> Vec<Vec<&VcfRecord>> {
    let mut events = BTreeMap::<_, Vec<_>>::new();
    truth.iter().for_each(|record| events.entry(record.get_info("EVENT").unwrap()).or_default().push(record));
    events.into_values().collect()
}

#[test]
fn deletions_have_short_long_novel_and_templated_insertions() {
    let truth = simulate_and_verify_truth("delins:30:300");
    let resolved: Vec<_> = truth.iter().filter(|record| !is_breakend(record)).collect();
    assert!(resolved.len() == 30 && resolved.iter().all(|record| record.0[3].len() == 301));
    let inserted_lengths: BTreeSet<_> = resolved.iter().map(|record| record.0[4].len() - 1).collect();
    assert!((10..50).contains(inserted_lengths.first().unwrap()) && *inserted_lengths.last().unwrap() > 300);
    assert_eq!(group_by_event(&truth).iter().map(Vec::len).collect::<BTreeSet<_>>(), [1, 5].into());
}

#[test]
fn deletion_pairs_are_adjacent_and_similar_in_cis_and_in_trans() {
    let truth = simulate_and_verify_truth("delpair:16:50-200");
    let mut is_cis_values = BTreeSet::new();
    assert_eq!(truth.len(), 32);
    for [first, second] in truth.as_chunks().0 {
        let [first_size, second_size] = [first, second].map(|record| record.0[3].len() as i64 - 1);
        assert!((30..=100).contains(&(get_pos(second) - get_pos(first) - first_size)));
        assert!(second_size >= 50 && (first_size * 9 / 10..=first_size).contains(&second_size));
        is_cis_values.insert(first.0[9] == second.0[9]);
    }
    assert_eq!(is_cis_values.len(), 2);
}

#[test]
fn flanked_inversions_have_deleted_and_duplicated_flanks() {
    let truth = simulate_and_verify_truth("invflank:16:2000");
    let mut flank_signs = BTreeSet::new();
    assert!(truth.len() == 64 && truth.iter().all(is_inverted));
    for event in group_by_event(&truth) {
        let find_pos = |suffix| get_pos(event.iter().find(|record| record.0[2].ends_with(suffix)).unwrap());
        let deleted_lengths = [find_pos("2a") - find_pos("1a") - 1, find_pos("2b") - find_pos("1b") - 1];
        assert!(deleted_lengths.iter().any(|length| length.abs() >= 100), "{event:?}");
        flank_signs.extend(deleted_lengths.map(i64::signum));
    }
    assert_eq!(flank_signs, [-1, 0, 1].into());
}

#[test]
fn duplications_are_stated_as_an_insertion_and_two_junctions() {
    for (kind, expected_inverted, expected_contig_counts) in
        [("invdup", vec![true], vec![1]), ("dispersed", vec![false, true], vec![1, 2])]
    {
        let truth = simulate_and_verify_truth(&format!("{kind}:16:800"));
        let (breakends, insertions): (Vec<_>, Vec<_>) = truth.iter().partition(|record| is_breakend(record));
        assert_eq!((breakends.len(), insertions.len()), (64, 16));
        assert!(insertions.iter().all(|record| (record.0[3].len(), record.0[4].len()) == (1, 801)));
        assert_eq!(BTreeSet::from_iter(breakends.into_iter().map(is_inverted)), BTreeSet::from_iter(expected_inverted));
        let count_contigs = |event: Vec<&VcfRecord>| BTreeSet::from_iter(event.iter().map(|record| &record.0[0])).len();
        let contig_counts = BTreeSet::from_iter(group_by_event(&truth).into_iter().map(count_contigs));
        assert_eq!(contig_counts, BTreeSet::from_iter(expected_contig_counts));
    }
}

#[test]
fn reciprocal_translocations_have_two_breakends_at_each_breakpoint() {
    let truth = simulate_and_verify_truth("reciprocal:6:5000");
    assert_eq!(truth.len(), 48);
    for [left, right] in truth.as_chunks().0 {
        assert!(left.0[0] == right.0[0] && left.0[9] == right.0[9] && get_pos(right) - get_pos(left) <= 11);
        assert!(left.0[4].ends_with(['[', ']']) && right.0[4].starts_with(['[', ']']), "{left:?} {right:?}");
    }
}

#[test]
fn margin_keeps_every_junction_of_a_rearrangement() {
    let directory = TestDirectory::new();
    let contigs = write_random_reference(&directory, 400_000);
    let sites = ["invflank", "invdup", "dispersed", "reciprocal"].map(|kind| format!("--plant {kind}:2:20000"));
    let command = format!("simulate --reference random.fa {} --margin 1000 --haplotypes -o a", sites.join(" "));
    directory.run_svpipe(&command, "").unwrap_stdout();
    let molecules = read_sequences(&directory, "a/haplotypes.fa").join(" ");
    let truth = parse_records(&directory.read_text("a/truth.vcf"));
    assert_eq!(truth.iter().filter(|record| is_breakend(record)).count(), 40);
    for record in truth.iter().filter(|record| is_breakend(record)) {
        let junction = build_alt_sequence(record, &contigs);
        assert!(molecules.contains(&junction) || molecules.contains(&reverse_complement(&junction)), "{record:?}");
    }
}

#[test]
fn artefact_reads_have_the_requested_rate_and_the_structure_of_their_class() {
    let directory = TestDirectory::new();
    let contigs = write_random_reference(&directory, 100_000);
    let options = "--artefacts 0.5 --error-rate 0 --read-length 4000 --depth 10";
    directory.run_svpipe(&format!("simulate --reference random.fa {options} -o a"), "").unwrap_stdout();
    // Contig and strand indices: 0 and 1 are the strands of the first contig.
    let strands: Vec<_> = contigs.iter().flat_map(|contig| [contig.clone(), reverse_complement(contig)]).collect();
    let mut kmer_positions = HashMap::new();
    for (strand, bases) in strands.iter().enumerate() {
        kmer_positions.extend(iter_kmers(bases).zip(0i64..).map(|(kmer, offset)| (kmer, (strand, offset))));
    }
    let (fastq, mut junction_types) = (directory.read_text("a/reads.fq"), BTreeMap::<_, BTreeSet<_>>::new());
    let lines: Vec<_> = fastq.lines().collect();
    for [header, bases, _, _] in lines.as_chunks().0 {
        // Each gapless alignment is a run of k-mers on one diagonal of one strand.
        let mut diagonals: Vec<_> = (iter_kmers(bases).zip(0i64..))
            .filter_map(|(kmer, index)| kmer_positions.get(kmer).map(|(strand, offset)| (*strand, offset - index)))
            .collect();
        diagonals.dedup();
        let class = header.split_once(" artefact=").map_or("none", |(_, class)| class);
        assert!(class != "concatemer" || diagonals.len() >= 3, "{header}");
        junction_types.entry(class).or_default().extend(diagonals.array_windows().map(|[from, to]| {
            match from.0 ^ to.0 {
                0 if to.1 > from.1 => "DEL",
                0 => "DUP",
                1 => "INV",
                _ => "TRA",
            }
        }));
    }
    let expected = [
        ("concatemer", "DUP"),
        ("fold-back", "INV"),
        ("ligation", "DEL DUP INV TRA"),
        ("local-chimera", "DEL DUP INV"),
        ("low-quality", "DEL DUP"),
        ("none", ""),
    ];
    assert_eq!(junction_types, expected.map(|(class, types)| (class, types.split_whitespace().collect())).into());
    let artefact_fraction = fastq.matches(" artefact=").count() as f64 / (lines.len() / 4) as f64;
    assert!((0.42..0.58).contains(&artefact_fraction), "{artefact_fraction}");
}

#[test]
fn second_pass_of_a_fold_back_has_lower_base_quality() {
    let directory = TestDirectory::new();
    directory
        .run_svpipe(&format!("{SIMULATE_COMMAND} --artefacts 1 --platform ont --error-rate 0.005 --depth 5 -o a"), "")
        .unwrap_stdout();
    let fastq = directory.read_text("a/reads.fq");
    let lines: Vec<_> = fastq.lines().collect();
    let fold_backs: Vec<_> = lines.as_chunks::<4>().0.iter().filter(|read| read[0].ends_with("fold-back")).collect();
    assert!(fold_backs.len() > 5);
    assert!(fold_backs.iter().all(|[.., qualities]| qualities.bytes().min() < qualities.bytes().next()));
}

#[test]
fn simulation_is_reproducible_and_has_the_requested_depth_and_svs() {
    let directory = TestDirectory::new();
    let simulate_sample = |seed, name| {
        let sites = "--plant del:3:100-200 --plant inv:2:500 --plant bnd:1:20000";
        directory
            .run_svpipe(&format!("{SIMULATE_COMMAND} {sites} --depth 40 --platform ont --seed {seed} -o {name}"), "")
            .unwrap_stdout();
        (directory.read_text(&format!("{name}/reads.fq")), directory.read_text(&format!("{name}/truth.vcf")))
    };
    let (reads, truth) = simulate_sample(1, "a");
    assert!(simulate_sample(1, "b") == (reads.clone(), truth.clone()) && simulate_sample(2, "c").1 != truth);
    let mut sv_types: Vec<_> =
        parse_records(&truth).iter().map(|record| record.get_info("SVTYPE").unwrap().to_string()).collect();
    sv_types.sort();
    assert_eq!(sv_types, ["BND", "BND", "DEL", "DEL", "DEL", "INV", "INV"]);
    let depth = reads.lines().skip(1).step_by(4).map(str::len).sum::<usize>() / 220_000;
    assert!((32..=48).contains(&depth), "{depth}");
}

#[test]
fn known_variants_are_applied_to_their_haplotypes() {
    let directory = TestDirectory::new();
    directory.write_file(
        "known.vcf",
        build_vcf("s", &["chr2 1000 . N <DEL> . . END=1100 GT 1|0", "chr2 5000 . N <DUP> . . END=5300 GT 0|1"]),
    );
    directory
        .run_svpipe(&format!("{SIMULATE_COMMAND} --variants known.vcf --region chr2:1-9000 --haplotypes -o a"), "")
        .unwrap_stdout();
    let reference = &read_sequences(&directory, "ref.fa")[1][..9_000];
    assert_eq!(
        read_sequences(&directory, "a/haplotypes.fa"),
        [[&reference[..1_000], &reference[1_100..]].concat(), [&reference[..5_300], &reference[5_000..]].concat()]
    );
}

#[test]
fn complex_repeat_and_paralog_truth_sums_to_the_haplotype_length_change() {
    let directory = TestDirectory::new();
    let sites = "--repeats repeats.bed --plant tangle:5:40-300 --plant paralog:2:3000";
    directory.run_svpipe(&format!("{SIMULATE_COMMAND} {sites} --haplotypes -o a"), "").unwrap_stdout();
    let truth = parse_records(&directory.read_text("a/truth.vcf"));
    assert!(truth.len() >= 7, "{truth:?}");
    let count_bases = |name: &str, prefix: &str| -> i64 {
        let text = directory.read_text(name);
        let fasta_records = text.split('>').filter(|fasta_record| fasta_record.starts_with(prefix));
        fasta_records.flat_map(|fasta_record| fasta_record.lines().skip(1)).map(|line| line.len() as i64).sum()
    };
    for (haplotype, prefix) in ["h1", "h2"].into_iter().enumerate() {
        let haplotype_records = truth.iter().filter(|record| record.0[9].as_bytes()[2 * haplotype] == b'1');
        let length_change: i64 =
            haplotype_records.map(|record| record.0[4].len() as i64 - record.0[3].len() as i64).sum();
        // The truth set omits indels shorter than 30 bp.
        assert!((count_bases("a/haplotypes.fa", prefix) - count_bases("ref.fa", "chr") - length_change).abs() < 5 * 30);
    }
}

#[test]
fn invalid_simulation_options_are_rejected() {
    let directory = TestDirectory::new();
    let run_simulate = |options: &str| directory.run_svpipe(&format!("{SIMULATE_COMMAND} -o a {options}"), "");
    run_simulate("--plant del:500").assert_error(&["sites fit in", "fewer"]);
    run_simulate("--plant repeat:1").assert_error(&["--repeats"]);
    run_simulate("--region chr3").assert_error(&["chr3", "ref.fa"]);
    directory.write_file("other.vcf", build_vcf("", &["chr1 5 . AAAAAAAAAAAA A . . ."]));
    run_simulate("--variants other.vcf").assert_error(&["other.vcf:3:", "REF is"]);
    for options in ["--plant snv:5", "--artefacts 1.5", "--artefacts 0.1 --haplotypes"] {
        assert_eq!(run_simulate(options).status, Some(2), "{options}");
    }
}

#[test]
fn illumina_pairs_have_the_requested_library() {
    let directory = TestDirectory::new();
    let [reference, _] = write_random_reference(&directory, 100_000);
    let offsets: HashMap<_, _> = iter_kmers(&reference).zip(0i64..).collect();
    let simulate_fragments = |options: &str| {
        let command =
            "simulate --reference random.fa --region 0 --platform illumina --read-length 100 --error-rate 0 -o out";
        directory
            .run_svpipe(&format!("{command} --insert-size 400 --insert-deviation 50 {options}"), "")
            .unwrap_stdout();
        let text = directory.read_text("out/reads.fq");
        let lines: Vec<_> = text.lines().collect();
        let pairs = lines.as_chunks::<8>().0.iter().map(|pair| {
            assert_eq!((pair[0], pair[1].len(), pair[5].len()), (pair[4], 100, 100));
            let find_fragment = |forward: &str, reverse: &str| {
                Some((
                    *offsets.get(&forward[..KMER_LENGTH])?,
                    offsets.get(&reverse_complement(&reverse[..KMER_LENGTH])[..])? + KMER_LENGTH as i64,
                ))
            };
            let artefact = pair[0].split_once('=').map(|(_, name)| name.to_string());
            (find_fragment(pair[1], pair[5]).or(find_fragment(pair[5], pair[1])), artefact)
        });
        pairs.collect::<Vec<_>>()
    };
    let compute_moments = |values: Vec<f64>| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt())
    };
    let [(uniform, uniform_deviation), (_, biased_deviation)] = ["0", "0.5"].map(|bias| {
        let fragments: Vec<_> = simulate_fragments(&format!("--artefacts 0 --depth-bias {bias}"))
            .into_iter()
            .map(|pair| pair.0.unwrap())
            .collect();
        let mut counts = vec![0.0; 100];
        fragments.iter().for_each(|(start, _)| counts[*start as usize / 1_000] += 1.0);
        (fragments, compute_moments(counts).1)
    });
    assert!((14_500..15_500).contains(&uniform.len()), "{}", uniform.len());
    let (mean, deviation) = compute_moments(uniform.iter().map(|(start, end)| (end - start) as f64).collect());
    assert!((mean - 400.0).abs() < 3.0 && (deviation - 50.0).abs() < 3.0, "{mean} {deviation}");
    assert!(biased_deviation > 2.0 * uniform_deviation, "{biased_deviation} {uniform_deviation}");

    let mut discordant_fractions = BTreeMap::<_, Vec<f64>>::new();
    for (fragment, artefact) in simulate_fragments("--artefacts 0.5") {
        let is_discordant = fragment.is_none_or(|(start, end)| !(100..800).contains(&(end - start)));
        discordant_fractions.entry(artefact.unwrap_or_default()).or_default().push(is_discordant.into());
    }
    let classes: Vec<_> = discordant_fractions
        .iter()
        .map(|(name, flags)| (name.as_str(), compute_moments(flags.clone()).0 > 0.5))
        .collect();
    assert_eq!(
        classes,
        [
            ("", false),
            ("adapter", true),
            ("duplicate", false),
            ("fold-back", true),
            ("ligation", true),
            ("low-quality", false)
        ]
    );
    directory
        .run_svpipe("simulate --reference random.fa --insert-size 400 -o out", "")
        .assert_error(&["--platform illumina"]);
    directory.run_svpipe("simulate --reference random.fa --read-length 150 -o out", "").assert_error(&["from 500"]);
}
