//! Junctions: the common form of alleles and reads, and the one rule that compares them.

use super::{JUNCTION_TOLERANCE, LARGE_SV_THRESHOLD, MIN_SIZE_RATIO, MIN_SV_SIZE, Side, SvAllele, SvType};
use super::{MAX_DISTANCE, compute_size_ratio};
use crate::genome::{ContigDictionary, GenomicPosition, Interval};

/// The retained side of each of a junction's two breakpoints, in sorted order.
pub type Orientation = [Side; 2];

pub const DELETION_ORIENTATION: Orientation = [Side::Left, Side::Right];
pub const DUPLICATION_ORIENTATION: Orientation = [Side::Right, Side::Left];
/// The two junctions of an inversion come first.
pub const ORIENTATIONS: [Orientation; 4] =
    [[Side::Left; 2], [Side::Right; 2], DELETION_ORIENTATION, DUPLICATION_ORIENTATION];

/// A replacement whose two lengths have at least this ratio is balanced: sequencing errors hide its length change.
const BALANCED_RATIO: f32 = 0.87;

/// An adjacency that the reference lacks.
#[derive(Clone, Copy, Debug)]
pub struct Junction {
    /// Sorted.
    pub breakpoints: [GenomicPosition; 2],
    pub sides: Orientation,
    /// The number of bases between the two sides; negative where they overlap.
    pub inserted_length: i64,
}

impl Junction {
    /// The distance between the breakpoints; 0 between contigs.
    pub fn get_length(&self) -> i64 {
        let [first, second] = self.breakpoints;
        if first.contig == second.contig { second.offset - first.offset } else { 0 }
    }

    /// Whether it both deletes and inserts an SV's worth of bases.
    pub fn is_replacement(&self) -> bool {
        self.sides == DELETION_ORIENTATION && self.get_length().min(self.inserted_length) >= MIN_SV_SIZE
    }

    /// Whether it replaces bases with about as many, as an inversion does if its bases are left unaligned.
    pub fn is_balanced(&self) -> bool {
        self.is_replacement() && compute_size_ratio(self.get_length(), self.inserted_length) >= BALANCED_RATIO
    }
}

impl SvAllele {
    /// The orientations of the junctions that this allele can have in a read.
    pub fn list_orientations(&self) -> &'static [Orientation] {
        match self.sv_type {
            SvType::Inversion => &ORIENTATIONS[..2],
            SvType::Deletion => &ORIENTATIONS[2..3],
            SvType::Duplication => &ORIENTATIONS[3..],
            // The inserted bases are novel, or a tandem copy.
            SvType::Insertion => &ORIENTATIONS[2..],
            SvType::Junction(None) => &ORIENTATIONS,
            SvType::Junction(Some(sides)) => &ORIENTATIONS[get_orientation_index(sides)..][..1],
        }
    }

    /// The maximum distance between a breakpoint of this allele and that of a junction that it states.
    pub fn get_junction_tolerance(&self) -> i64 {
        match self.sv_type {
            // Inverted repeats make the breakpoints ambiguous.
            SvType::Inversion => (self.size / 2).clamp(200, 2 * JUNCTION_TOLERANCE),
            SvType::Deletion | SvType::Duplication if self.size > LARGE_SV_THRESHOLD => 2 * JUNCTION_TOLERANCE,
            SvType::Junction(sides) if self.is_interchromosomal() || sides != Some(DELETION_ORIENTATION) => {
                JUNCTION_TOLERANCE
            }
            _ => (self.get_span().len().max(self.size) / 8).clamp(15, JUNCTION_TOLERANCE),
        }
    }

    /// Whether `junction` is one of this allele's, whatever bases are inserted at it.
    pub fn states_junction(&self, junction: &Junction) -> bool {
        let (tolerance, length) = (self.get_junction_tolerance(), self.get_span().len());
        if self.sv_type == SvType::Insertion && length < MIN_SV_SIZE {
            // A point insertion states the inserted bases of a replacement, anywhere in the bases that they replace.
            let replaced = Interval::new(junction.breakpoints[0].offset, junction.breakpoints[1].offset);
            return junction.is_replacement()
                && junction.breakpoints[0].contig == self.breakpoints[0].contig
                && replaced.distance_to(self.get_span()) <= tolerance
                && compute_size_ratio(junction.inserted_length, self.size) >= MIN_SIZE_RATIO;
        }
        let is_inverted = junction.sides[0] == junction.sides[1];
        let min_length_ratio = match self.sv_type {
            SvType::Junction(_) if is_inverted || self.is_interchromosomal() => 0.0,
            _ if is_inverted => 0.5,
            _ => MIN_SIZE_RATIO,
        };
        (0..2).all(|index| junction.breakpoints[index].distance_to(self.breakpoints[index]) <= tolerance)
            && compute_size_ratio(junction.get_length(), length.max(0)) >= min_length_ratio
            && (self.allows_orientation(junction.sides) || self.is_inverted() && junction.is_balanced())
    }

    /// Whether a junction with orientation `sides` is consistent with this SV type.
    pub fn allows_orientation(&self, sides: Orientation) -> bool {
        self.list_orientations().contains(&sides)
    }

    /// Whether it is an inversion, or a junction of one.
    pub fn is_inverted(&self) -> bool {
        !self.is_interchromosomal() && self.list_orientations().iter().all(|sides| sides[0] == sides[1])
    }

    pub fn is_interchromosomal(&self) -> bool {
        self.breakpoints[0].contig != self.breakpoints[1].contig
    }

    /// Whether its junction joins the two ends of one contig, as the origin of a circular contig does.
    pub fn joins_contig_ends(&self, contigs: &ContigDictionary) -> bool {
        let [first, second] = self.breakpoints;
        !self.is_interchromosomal()
            && self.allows_orientation(DUPLICATION_ORIENTATION)
            && first.offset.max(contigs.get_length(first.contig) - second.offset) <= MAX_DISTANCE / 5
    }
}

/// The index of `sides` in `ORIENTATIONS`.
pub fn get_orientation_index(sides: Orientation) -> usize {
    usize::from(sides[0] == Side::Right) + 2 * usize::from(sides[0] != sides[1])
}
