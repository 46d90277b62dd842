//! An SV as its record declares it, before its contigs are looked up.

use std::ops::Range;

use crate::genome::{Interval, Position};

/// Sequence alleles that differ in length by less than this are small variants.
pub const MIN_SV_SIZE: i64 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DeclaredSvType {
    Del,
    Ins,
    Dup,
    Inv,
    Bnd,
    /// Copy-number calls, complex events and dispersed duplications.
    Other,
}

impl DeclaredSvType {
    pub fn get_name(self) -> &'static str {
        ["DEL", "INS", "DUP", "INV", "BND", "OTHER"][self as usize]
    }

    /// Parses a symbolic allele's name or an SVTYPE.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        let name = name.to_ascii_uppercase();
        let mut tokens = name.split(|byte| b":_".contains(byte));
        Some(match (tokens.next()?, tokens.next()) {
            (b"DUP", Some(b"INT" | b"INTERSPERSED" | b"DISPERSED")) => Self::Other,
            (b"DEL", _) => Self::Del,
            (b"INS" | b"ALU" | b"SVA" | b"LINE1" | b"DUP/INS", _) => Self::Ins,
            (b"DUP" | b"TDUP", _) => Self::Dup,
            (b"INV", _) => Self::Inv,
            (b"BND" | b"TRA", _) => Self::Bnd,
            (b"CNV" | b"MCNV" | b"INVDUP" | b"CPX", _) => Self::Other,
            ([b'C', b'N', b'=', ..], _) => Self::Other,
            // As in 1000 Genomes, the number of copies on one haplotype.
            (b"CN0", _) => Self::Del,
            (b"CN1", _) => Self::Other,
            ([b'C', b'N', b'1'..=b'9', ..], _) => Self::Dup,
            _ => return None,
        })
    }
}

/// The side of a breakpoint whose sequence is kept in the junction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BreakendMate {
    pub contig: Vec<u8>,
    pub position: Position,
    /// This breakend's side, then the mate's. `None` for symbolic translocations.
    pub sides: Option<[Side; 2]>,
    /// The number of bases inserted at the junction.
    pub inserted_length: i64,
}

/// The part of an event that its record leaves unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenEnd {
    /// Of an insertion whose size is missing, or a lower bound.
    Length,
    /// Of a single breakend.
    Mate,
    /// Of a complex event, whose record gives only its span.
    Structure,
    /// Of a dispersed duplication, whose record gives only its source.
    Destination,
    /// Of a deletion or duplication that was called from depth alone.
    Junctions,
    /// Of a copy-number variant that may be a loss or a gain.
    Direction,
}

impl OpenEnd {
    /// For a symbolic allele's name or an SVTYPE of `DeclaredSvType::Other`.
    pub fn from_type_name(name: &[u8]) -> Option<Self> {
        match &name.to_ascii_uppercase()[..] {
            [b'D', b'U', b'P', b':' | b'_', ..] => Some(Self::Destination),
            b"INVDUP" | b"CPX" | b"CSV" => Some(Self::Structure),
            b"CNV" | b"MCNV" => Some(Self::Direction),
            name => name.contains(&b'+').then_some(Self::Structure),
        }
    }
}

/// What remains of REF and ALT without the bases that they share at either end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub span: Interval,
    /// Indices into ALT.
    pub inserted: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredSv {
    pub sv_type: DeclaredSvType,
    /// POS, which is the base before the event.
    pub position: Position,
    /// The 0-based offset at which it ends: after POS for insertions and breakends, and unknown if the size is.
    pub end: Option<i64>,
    pub size: Option<i64>,
    pub mate: Option<BreakendMate>,
    /// Set if both REF and ALT have more than a padding base.
    pub replacement: Option<Replacement>,
    pub open_end: Option<OpenEnd>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AltAllele {
    /// `*`, `.`, `<*>` or `<NON_REF>`: not a variant.
    Placeholder,
    Small,
    Sv(DeclaredSv),
}

impl AltAllele {
    pub fn as_sv(&self) -> Option<&DeclaredSv> {
        if let Self::Sv(sv) = self { Some(sv) } else { None }
    }
}
