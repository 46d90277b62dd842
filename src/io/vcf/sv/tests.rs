//! Records in each caller's dialect, at chr1:1000.

use super::*;

/// Formats each allele as `TYPE start-end size mate`. `{n}` in `reference` or `alt` expands to n bases.
fn describe_alleles(reference: &str, alt: &str, info: &str) -> String {
    let expand_bases = |text: &str| -> String {
        let parts = text.split(['{', '}']).enumerate();
        parts
            .map(|(index, part)| if index % 2 == 1 { "a".repeat(part.parse().unwrap()) } else { part.into() })
            .collect()
    };
    let line = format!("chr1\t1000\t.\t{}\t{}\t.\t.\t{info}", expand_bases(reference), expand_bases(alt));
    let format_optional = |value: Option<i64>| value.map_or("?".into(), |value| value.to_string());
    let alleles = Record::parse_bytes(line.as_bytes()).unwrap().parse_sv_alleles();
    let descriptions = alleles.iter().map(|allele| match allele {
        AltAllele::Sv(sv) => {
            let mate = sv.mate.as_ref().map_or(String::new(), |mate| {
                let sides = mate.sides.map_or(String::new(), |[local, other]| format!(" {local:?}-{other:?}"));
                format!(" {}:{}{sides}", String::from_utf8_lossy(&mate.contig), mate.position)
            });
            format!(
                "{} {}-{} {}{mate}",
                sv.sv_type.get_name(),
                sv.position,
                format_optional(sv.end),
                format_optional(sv.size)
            )
        }
        other => format!("{other:?}"),
    });
    descriptions.collect::<Vec<_>>().join(", ")
}

fn assert_cases(cases: &[(&str, &str, &str, &str, &str)]) {
    for (style, reference, alt, info, expected) in cases {
        assert_eq!(describe_alleles(reference, alt, info), *expected, "{style}");
    }
}

#[test]
fn parses_sequence_alleles() {
    assert_cases(&[
        ("assembly", "A", "A{30}", ".", "INS 1000-1000 30"),
        ("assembly, too short", "A", "A{29}", ".", ""),
        ("assembly deletion", "A{80}", "A", ".", "DEL 1000-1080 80"),
        ("SNV", "A", "T", "DP=3", ""),
        ("long substitution", "{60}", "{60}", ".", ""),
        ("cuteSV's 11 bp deletion", "A{11}", "A", "SVTYPE=DEL;SVLEN=-11;END=1011", ""),
        ("dipcall's spanning allele", "A{80}", "*", "SVTYPE=DEL;SVLEN=80", ""),
        ("DRAGEN, new bases in ALT", "A{90}", "A{10}", "END=1090;SVTYPE=DEL;SVLEN=-90", "DEL 1000-1090 90"),
        ("dysgu duplication", "A", "{70}", "SVTYPE=DUP;SVLEN=70;END=1070", "DUP 1000-1070 70"),
        ("dysgu insertion", "A", "{70}", "SVTYPE=INS;SVLEN=70;END=1001", "INS 1000-1000 70"),
        ("Severus, short ALT", "N", "{40}", "SVTYPE=INS;SVLEN=300", "INS 1000-1000 300"),
        ("Sniffles, no anchor", "{64}", "N", "SVTYPE=DEL;SVLEN=-64;END=1063", "DEL 1000-1063 64"),
        ("SVIM inversion", "{500}", "{500}", "SVTYPE=INV;END=1499", "INV 1000-1499 500"),
        ("split record", "A{220}", "A", "SVTYPE=DEL;SVLEN=-900,-220", "DEL 1000-1220 220"),
        ("PAV", "A{120}", "A", "ID=x;SVTYPE=DEL;SVLEN=-120", "DEL 1000-1120 120"),
    ]);
}

#[test]
fn parses_symbolic_alleles() {
    assert_cases(&[
        ("Delly", "N", "<DEL>", "SVTYPE=DEL;CHR2=chr1;END=1800;INSLEN=0", "DEL 1000-1800 800"),
        ("DRAGEN CNV", "N", "<DEL>", "SVLEN=-9000;SVTYPE=CNV;END=10000", "DEL 1000-10000 9000"),
        ("dysgu, no size", "N", "<DEL>", "SVTYPE=DEL;END=1001;EXPSEQ=", "DEL 1000-? ?"),
        ("GATK-SV insertion", "N", "<INS:ME>", "END=1050;SVLEN=-1;CHR2=chr2;POS2=7", "INS 1000-1000 ?"),
        ("GATK-SV CNV", "N", "<CN=0>,<CN3>", "END=3000;SVTYPE=MCNV", "OTHER 1000-3000 2000, DUP 1000-3000 2000"),
        ("Manta, no size", "G", "<INS>", "END=1000;SVTYPE=INS", "INS 1000-1000 ?"),
        ("Manta duplication", "G", "<DUP:TANDEM>", "END=1066;SVLEN=66", "DUP 1000-1066 66"),
        ("MELT", "G", "<INS:ME:ALU>", "SVTYPE=ALU;SVLEN=281", "INS 1000-1000 281"),
        ("NanoVar", "N", "<INS>", "SVTYPE=INS;END=.;SVLEN=>1615", "INS 1000-1000 1615"),
        ("Severus duplication", "N", "<DUP>", "SVTYPE=INS;SVLEN=90", "INS 1000-1000 90"),
        ("Severus inversion", "N", "<INV>", "SVTYPE=INV;SVLEN=227000000", "INV 1000-227001000 227000000"),
        ("Sniffles 1", "N", "<DUP/INS>", "SVTYPE=DUP/INS;SVLEN=999999999", "INS 1000-1000 ?"),
        ("Sniffles 1 complex", "N", "<INVDUP>", "SVTYPE=INVDUP;END=1400", "OTHER 1000-1400 400"),
        ("SVIM, dispersed", "N", "<DUP:INT>", "SVTYPE=DUP:INT;END=1400", "OTHER 1000-1400 400"),
        ("SVision", "N", "SV", "END=1300;SVLEN=300;SVTYPE=tDUP", "DUP 1000-1300 300"),
        ("SVision complex", "N", "<CSV>", "END=1300;SVLEN=300;SVTYPE=INS+INV", "OTHER 1000-1300 300"),
        ("VCF 4.3", "C", "<DEL:ME:ALU>", "SVTYPE=DEL;END=1297;SVLEN=-297", "DEL 1000-1297 297"),
        ("VCF 4.5", "C", "<DEL>,<DUP>", "SVLEN=200,400", "DEL 1000-1200 200, DUP 1000-1400 400"),
        ("VCF 4.5 repeat", "T", "<CNV:TR>", "SVLEN=30", "OTHER 1000-1030 30"),
        ("with an SNV", "A", "C,<DEL>,*", ".", "Small, DEL 1000-? ?, Placeholder"),
        ("joined records", "A", "C,<DEL>", "SVLEN=-90", "Small, DEL 1000-1090 90"),
        ("gVCF", "A", "<NON_REF>", "END=9000", ""),
        ("lower case", "a", "<del>", "END=1100", "DEL 1000-1100 100"),
    ]);
}

#[test]
fn parses_breakend_alleles() {
    assert_cases(&[
        ("cuteSV", "N", "N[chr2:500[", "SVTYPE=BND", "BND 1000-1000 ? chr2:500 Left-Right"),
        ("Delly", "N", "]chr2:500]N", "SVTYPE=BND;CHR2=chr2;END=400", "BND 1000-1000 ? chr2:500 Right-Left"),
        ("GRIDSS", "A", "ATTG]chr1:1700]", "SVTYPE=BND", "BND 1000-1000 700 chr1:1700 Left-Left"),
        ("SURVIVOR", "N", "[chr1:400[N", "SVTYPE=INV;END=400;SVLEN=9", "BND 1000-1000 600 chr1:400 Right-Right"),
        ("colons", "N", "N[HLA-A*01:01:7[", ".", "BND 1000-1000 ? HLA-A*01:01:7 Left-Right"),
        ("single", "T", ".TTT", "SVTYPE=BND", "BND 1000-1000 ?"),
        ("Delly 0.6", "N", "<TRA>", "SVTYPE=TRA;CHR2=chr5;END=77;SVLEN=-1199999999", "BND 1000-1000 ? chr5:77"),
        ("dysgu", "N", "<TRA>", "SVTYPE=TRA;CHR2=chr5;END=1001;CHR2_POS=88", "BND 1000-1000 ? chr5:88"),
        ("GATK-SV", "N", "<BND>", "END=1000;CHR2=chr5;POS2=99", "BND 1000-1000 ? chr5:99"),
        ("GATK-SV, no mate", "N", "<BND>", "END=1000;CHR2=chr1;POS2=1000", "BND 1000-1000 ?"),
    ]);
}
