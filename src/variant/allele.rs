//! An SV as breakpoints on the contigs of the alignment files, and the rules for matching two SVs. Offsets are 0-based:
//! offset `n` follows base `n`.

use crate::genome::{ContigDictionary, GenomicPosition, Interval};
use crate::variant::{BreakendMate, DeclaredSv, DeclaredSvType, Junction, MIN_SV_SIZE, OpenEnd, Side};

/// The maximum distance and minimum size ratio of two matching SVs, as in `truvari bench`.
pub const MAX_DISTANCE: i64 = 500;
pub const MIN_SIZE_RATIO: f32 = 0.7;
/// The minimum SV length in truth sets.
pub const MIN_TRUTH_SV_LENGTH: i64 = 50;
/// The maximum distance between two reported positions of one breakpoint.
pub const JUNCTION_TOLERANCE: i64 = 1_000;
/// Few reads span a longer SV, so it is scored by its junctions and by depth.
pub const LARGE_SV_THRESHOLD: i64 = 50_000;
/// A smaller length change is indistinguishable from sequencing errors.
const MIN_SCORED_SIZE: i64 = 20;

/// Why an SV could not be scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnscoredReason {
    NoReads,
    NoInformativeReads,
    NoContig,
    NoSize,
    Unsupported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SvType {
    Deletion,
    Insertion,
    Duplication,
    Inversion,
    /// With the retained side of each breakpoint, if known.
    Junction(Option<[Side; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SvAllele {
    pub sv_type: SvType,
    /// Sorted, so that both records of a breakend pair give the same allele.
    pub breakpoints: [GenomicPosition; 2],
    /// 0 for a junction between contigs.
    pub size: i64,
}

impl SvAllele {
    pub fn from_declared(
        sv: &DeclaredSv,
        contig: Option<usize>,
        contigs: &ContigDictionary,
    ) -> Result<Self, UnscoredReason> {
        if sv.position.is_overflowed() {
            return Err(UnscoredReason::Unsupported);
        }
        let contig = contig.ok_or(UnscoredReason::NoContig)?;
        let offset = sv.replacement.as_ref().map_or(sv.position.get_end_offset(), |replacement| replacement.span.start);
        let start = GenomicPosition { contig, offset };
        let sv_type = match sv.sv_type {
            DeclaredSvType::Del => SvType::Deletion,
            DeclaredSvType::Ins => SvType::Insertion,
            DeclaredSvType::Dup => SvType::Duplication,
            DeclaredSvType::Inv => SvType::Inversion,
            DeclaredSvType::Bnd => {
                return Self::from_breakend(start, sv.mate.as_ref().ok_or(UnscoredReason::Unsupported)?, contigs);
            }
            DeclaredSvType::Other => return Err(UnscoredReason::Unsupported),
        };
        let end = sv.replacement.as_ref().map(|replacement| replacement.span.end).or(sv.end);
        let (size, end) = sv.size.zip(end).ok_or(UnscoredReason::NoSize)?;
        let size = if sv_type == SvType::Inversion && sv.replacement.is_some() { end - offset } else { size };
        let end = GenomicPosition { contig, offset: end.min(contigs.get_length(contig)).max(start.offset) };
        Self { sv_type, breakpoints: [start, end], size }.check_min_size()
    }

    /// As `from_declared`, but what `sv.open_end` leaves unknown has a placeholder, until the reads complete it.
    pub fn from_stated_breakpoints(
        sv: &DeclaredSv,
        contig: Option<usize>,
        contigs: &ContigDictionary,
    ) -> Result<Self, UnscoredReason> {
        let placeholder = match sv.open_end {
            None | Some(OpenEnd::Junctions) => return Self::from_declared(sv, contig, contigs),
            Some(OpenEnd::Direction) => DeclaredSv { sv_type: DeclaredSvType::Dup, ..sv.clone() },
            Some(OpenEnd::Length | OpenEnd::Mate) => {
                DeclaredSv { sv_type: DeclaredSvType::Ins, size: sv.size.or(Some(MIN_SV_SIZE)), ..sv.clone() }
            }
            Some(OpenEnd::Structure | OpenEnd::Destination) => {
                DeclaredSv { sv_type: DeclaredSvType::Inv, ..sv.clone() }
            }
        };
        Self::from_declared(&placeholder, contig, contigs)
    }

    pub fn from_indel(contig: usize, offset: i64, length_change: i64) -> Self {
        let sv_type = if length_change > 0 { SvType::Insertion } else { SvType::Deletion };
        Self {
            sv_type,
            breakpoints: [offset, offset - length_change.min(0)].map(|offset| GenomicPosition { contig, offset }),
            size: length_change.abs(),
        }
    }

    fn from_breakend(
        position: GenomicPosition,
        mate: &BreakendMate,
        contigs: &ContigDictionary,
    ) -> Result<Self, UnscoredReason> {
        let mate_position = GenomicPosition {
            contig: contigs.find_contig(&mate.contig).ok_or(UnscoredReason::NoContig)?,
            offset: mate.position.get_end_offset(),
        };
        if mate_position.offset > contigs.get_length(mate_position.contig) + 1 {
            return Err(UnscoredReason::NoReads);
        }
        let Some(sides) = mate.sides else {
            return Self::from_junction([position.min(mate_position), position.max(mate_position)], None, 0);
        };
        // A breakend's position is its last retained base.
        let mut breakends = [(position, sides[0]), (mate_position, sides[1])].map(|(breakpoint, side)| {
            (GenomicPosition { offset: breakpoint.offset - i64::from(side == Side::Right), ..breakpoint }, side)
        });
        breakends.sort();
        Self::from_junction(breakends.map(|end| end.0), Some(breakends.map(|end| end.1)), mate.inserted_length)
    }

    /// GRIDSS and other callers write every SV as breakends, which long reads may contain as an indel.
    pub fn from_junction(
        breakpoints: [GenomicPosition; 2],
        sides: Option<[Side; 2]>,
        inserted_length: i64,
    ) -> Result<Self, UnscoredReason> {
        let distance = breakpoints[0].distance_to(breakpoints[1]);
        let (sv_type, size) = match sides {
            _ if breakpoints[0].contig != breakpoints[1].contig => {
                return Ok(Self { sv_type: SvType::Junction(sides), breakpoints, size: 0 });
            }
            _ if distance > LARGE_SV_THRESHOLD => (SvType::Junction(sides), distance),
            Some(sides) if (Junction { breakpoints, sides, inserted_length }).is_balanced() => {
                (SvType::Junction(Some(sides)), distance)
            }
            Some([Side::Left, Side::Right]) if inserted_length > distance => {
                (SvType::Insertion, inserted_length - distance)
            }
            Some([Side::Left, Side::Right]) => (SvType::Deletion, distance - inserted_length),
            Some([Side::Right, Side::Left]) => (SvType::Duplication, distance + inserted_length),
            // A fold-back is a junction at any breakpoint distance.
            Some(_) => return Ok(Self { sv_type: SvType::Junction(sides), breakpoints, size: distance }),
            None => (SvType::Junction(None), distance),
        };
        Self { sv_type, breakpoints, size }.check_min_size()
    }

    fn check_min_size(self) -> Result<Self, UnscoredReason> {
        if self.size >= MIN_SCORED_SIZE { Ok(self) } else { Err(UnscoredReason::Unsupported) }
    }

    /// The signed length change; `None` for inversions and junctions.
    pub fn get_length_change(&self) -> Option<i64> {
        match self.sv_type {
            SvType::Deletion => Some(-self.size),
            SvType::Insertion | SvType::Duplication => Some(self.size),
            SvType::Inversion | SvType::Junction(_) => None,
        }
    }

    /// The novel bases between the two sides of an indel's junction.
    pub fn get_inserted_length(&self) -> i64 {
        let span_change = self.get_span().len() * if self.sv_type == SvType::Duplication { 1 } else { -1 };
        self.get_length_change().map_or(0, |length_change| (length_change - span_change).max(0))
    }

    /// 1 for a gain of bases, -1 for a loss, and 0 for the other SV types.
    pub fn get_length_sign(&self) -> f32 {
        self.get_length_change().map_or(0, i64::signum) as f32
    }

    pub fn is_junction(&self) -> bool {
        matches!(self.sv_type, SvType::Junction(_))
    }

    /// The interval between the breakpoints; meaningless if they are on different contigs.
    pub fn get_span(&self) -> Interval {
        Interval::new(self.breakpoints[0].offset, self.breakpoints[1].offset)
    }

    /// Whether `self` and `other` could be one allele. An aligner may put a tandem copy anywhere in the duplicated
    /// sequence, so insertions of equal size may be as far apart as they are long.
    pub fn may_be_same_allele(&self, other: &Self) -> bool {
        let are_insertions = [self, other].iter().all(|allele| allele.sv_type == SvType::Insertion);
        let is_within_copy =
            self.breakpoints[0].distance_to(other.breakpoints[0]) <= self.size.min(other.size) + MAX_DISTANCE / 5;
        self.matches_allele(other)
            || other.is_junction() && other.matches_allele(self)
            || are_insertions && is_within_copy && compute_size_ratio(self.size, other.size) >= 0.9
    }

    /// Whether `self` matches `other`, or one of its junctions. A duplication can match an insertion.
    pub fn matches_allele(&self, other: &Self) -> bool {
        if let SvType::Junction(sides) = self.sv_type {
            return other.sv_type != SvType::Insertion
                && other.has_junction(self.breakpoints, sides, self.get_junction_tolerance());
        }
        // Two long deletions that barely overlap are distinct, but an insertion may be anywhere in its duplication.
        let starts_match = [self, other].iter().any(|allele| allele.sv_type == SvType::Insertion)
            || self.breakpoints[0].distance_to(other.breakpoints[0])
                <= MAX_DISTANCE + self.size.max(other.size) * 3 / 10;
        self.is_similar_to(other) && starts_match
    }

    /// The rules of `truvari bench --dup-to-ins` for type, position and size.
    pub fn is_similar_to(&self, other: &Self) -> bool {
        (self.sv_type == other.sv_type || (self.get_length_change() > Some(0) && other.get_length_change() > Some(0)))
            && self.breakpoints[0].contig == other.breakpoints[0].contig
            && self.get_span().distance_to(other.get_span()) <= MAX_DISTANCE
            && compute_size_ratio(self.size, other.size) >= MIN_SIZE_RATIO
    }

    /// Whether this SV has a junction within `tolerance` of `breakpoints`, with orientation `sides` if given.
    pub fn has_junction(&self, breakpoints: [GenomicPosition; 2], sides: Option<[Side; 2]>, tolerance: i64) -> bool {
        (0..2).all(|index| breakpoints[index].distance_to(self.breakpoints[index]) <= tolerance)
            && sides.is_none_or(|sides| self.allows_orientation(sides))
    }
}

/// The smaller size over the larger.
pub fn compute_size_ratio(a: i64, b: i64) -> f32 {
    a.min(b) as f32 / a.max(b).max(1) as f32
}
