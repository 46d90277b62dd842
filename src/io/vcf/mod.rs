//! VCF and BCF. Lines stay bytes, so that whatever svpipe does not change is written back as it was read.

pub mod bcf;
mod candidate;
mod definition;
mod header;
mod index;
mod query;
mod reader;
mod record;
mod source;
mod sv;
mod writer;

pub use definition::{Definition, Section};
pub use header::Header;
pub use index::IndexKind;
pub use query::IndexedVcf;
pub use reader::{Entry, Reader};
pub use record::{Column, Record};
pub use source::Source;
pub use sv::{parse_bracket_mate, parse_svlen};

pub use candidate::get_mate_id;
pub use candidate::{FEW_CALLERS, LOW_SCORE, REDUNDANT, SVPIPE_FILTERS, get_caller_filters};
pub use writer::{Destination, Format, Writer};
