//! Passes arbitrary header text, CIGARs, SA tags and VCF records through every encoder.

use noodles::sam::alignment::record::Flags;

use crate::evidence::{LocusEvidence, load_completed_tiles, load_locus_tiles};
use crate::genome::ContigDictionary;
use crate::io::alignment::{AlignmentSink, Header, RawAlignment, ReadType, TagSelection};
use crate::io::vcf::Record;
use crate::methods::haplotype::encode_locus;
use crate::methods::nanovar::{EncodedCall, NanoVar};
use crate::methods::{AlleleQuery, METHODS};
use crate::variant::{Candidate, DEFAULT_MIN_AF, SvAllele};

/// Each line is a header line, a VCF record, or an alignment: flags, start, mate start, packed CIGAR, `|` and SA tag.
pub fn fuzz_alignments(bytes: &[u8]) {
    let mut contigs = ContigDictionary::default();
    let header = Header::parse_bytes(&[b"@SQ\tSN:1\tLN:60000\n", bytes].concat());
    let Ok(contig_ids) = contigs.add_contigs(&header.contigs) else { return };
    let lines = || bytes.split(|&byte| byte == b'\n');
    let mut locus = Vec::new();
    for record in lines().filter_map(|line| Record::parse_bytes(line).ok()) {
        for ((_, sv), alt) in record.iter_svs().zip(record.iter_alts()) {
            let allele = SvAllele::from_stated_breakpoints(&sv, Some(0), &contigs);
            locus.extend(allele.map(|allele| Candidate::from_record(&record, alt, &sv, allele, DEFAULT_MIN_AF)));
        }
    }
    let pairs = locus.iter().flat_map(|candidate| METHODS.iter().map(|&method| (method, candidate.allele)));
    let supported: Vec<_> = pairs.filter(|(method, allele)| method.supports_allele(allele)).collect();
    let windows = supported.iter().flat_map(|(method, allele)| method.request_windows(allele));
    let Ok(mut tiles) = load_locus_tiles(std::slice::from_ref(&locus), &windows.collect::<Vec<_>>(), &[], &contigs)
    else {
        return;
    };
    let tags = TagSelection { reads_haplotype_tags: true, has_several_read_groups: true, ..TagSelection::default() };
    let mut sink = AlignmentSink::new(&mut tiles, &contigs, &contig_ids, &tags);
    for line in lines() {
        let [flags, start, mate, rest @ ..] = line else { continue };
        let mut parts = rest.splitn(2, |&byte| byte == b'|');
        let (cigar, tag) = (parts.next().unwrap_or_default(), parts.next());
        sink.add_record(&RawAlignment {
            flags: Flags::from(u16::from(*flags)),
            contig: 0,
            start: i64::from(*start) * 20,
            mate: Some((0, i64::from(*mate) * 20)),
            mapq: Some(flags / 4),
            name: Some(&[*mate]),
            cigar,
            text_tag: &|_| tag.map(<[u8]>::to_vec),
            number_tag: &|_| Some(i64::from(*mate) - 100),
            bases: &|range| bytes.get(range).map(<[u8]>::to_vec),
        });
    }
    let Ok(mut tiles) = tiles.load_alignments(&[], &contigs) else { return };
    load_completed_tiles(&mut tiles, locus.iter(), &[], &contigs).expect("there is no file to read");
    for read_type in ReadType::ALL {
        for &(method, allele) in &supported {
            method.draw_image(&AlleleQuery::new(method, allele, read_type, &tiles));
        }
        for candidate in &locus {
            let call = EncodedCall::new(&AlleleQuery::new(&NanoVar, candidate.allele, read_type, &tiles));
            assert!(call.junctions.as_flattened().iter().all(|value| value.is_finite()));
        }
    }
    for (features, _) in
        encode_locus(&LocusEvidence::collect_from(&locus, &tiles, &contigs)).candidates.iter().flatten()
    {
        assert!(features.candidate.iter().chain(features.reads.as_flattened()).all(|value| value.is_finite()));
    }
}
