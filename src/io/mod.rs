//! File formats.

pub mod alignment;
pub mod atomic_file;
pub mod bed;
pub mod cache;
pub mod contig_map;
pub mod fasta;
pub mod remote;
pub mod temporary_file;
pub mod text;
pub mod vcf;

/// Whether an index predates its file. Copying a directory sets modification times in any order, hence a tolerance.
pub fn is_older_than(index: &std::path::Path, file: &std::path::Path) -> bool {
    let [index, file] = [index, file].map(|path| std::fs::metadata(path).and_then(|metadata| metadata.modified()).ok());
    index.zip(file).is_some_and(|(index, file)| file.duration_since(index).is_ok_and(|age| age.as_secs() >= 2))
}
