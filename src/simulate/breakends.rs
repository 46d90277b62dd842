//! The junctions of a rearrangement, in VCF's breakend notation.

use super::genome::{Reference, Segment, Span};
use super::orient_bases;

#[derive(Clone, Copy)]
pub struct Breakend {
    pub contig: usize,
    /// The 1-based position of the last retained base.
    pub pos: i64,
    /// Whether the retained sequence is on the left of the junction.
    is_left: bool,
}

pub struct Junction {
    /// In the order of the haplotype.
    pub breakends: [Breakend; 2],
    inserted: Vec<u8>,
}

/// The junctions that result from replacing `span` with `segments`.
pub fn list_junctions(span: &Span, segments: &[Segment]) -> Vec<Junction> {
    let mut previous = Breakend { contig: span.contig, pos: span.interval.start, is_left: true };
    let (mut junctions, mut inserted) = (Vec::new(), Vec::new());
    for segment in segments {
        match segment {
            Segment::Novel(bases) => inserted.extend(bases),
            Segment::Copy { source: Span { contig, interval }, reverse } => {
                let start = Breakend { contig: *contig, pos: interval.start + 1, is_left: false };
                let end = Breakend { contig: *contig, pos: interval.end, is_left: true };
                let (entry, exit) = if *reverse { (end, start) } else { (start, end) };
                junctions.push(Junction { breakends: [previous, entry], inserted: std::mem::take(&mut inserted) });
                previous = exit;
            }
        }
    }
    let right_flank = Breakend { contig: span.contig, pos: span.interval.end + 1, is_left: false };
    junctions.push(Junction { breakends: [previous, right_flank], inserted });
    junctions
}

impl Junction {
    /// REF and ALT of the record at `breakends[index]`.
    pub fn format_alleles(&self, index: usize, reference: &Reference) -> (String, String) {
        let (breakend, mate) = (self.breakends[index], self.breakends[1 - index]);
        let base = char::from(reference.contigs[breakend.contig].bases[breakend.pos as usize - 1]);
        let bracket = if mate.is_left { ']' } else { '[' };
        let mate = format!("{bracket}{}:{}{bracket}", reference.contigs[mate.contig].name, mate.pos);
        // ALT has the inserted bases on the forward strand of the record's own contig.
        let inserted = orient_bases(&self.inserted, breakend.is_left != (index == 0));
        let inserted = String::from_utf8_lossy(&inserted);
        let alt = if breakend.is_left { format!("{base}{inserted}{mate}") } else { format!("{mate}{inserted}{base}") };
        (base.to_string(), alt)
    }
}
