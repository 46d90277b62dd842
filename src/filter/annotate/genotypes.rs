//! One sample's genotypes for the ALTs of a record, and the standard FORMAT fields that `--genotype` writes from them.

use std::iter::repeat_n;

use super::AltEvidence;
use super::values::{write_count, write_list, write_text};
use crate::genotype::{Genotype, compute_quality};

/// PL is missing for a record with more possible genotypes.
const MAX_GENOTYPE_COUNT: usize = 5_000;

/// One sample's genotypes, whose dosages sum to at most its ploidy.
pub struct RecordGenotypes<'a> {
    evidence: &'a [AltEvidence<'a>],
    sample_index: Option<usize>,
    /// For each ALT; empty if the record has only one.
    dosages: Vec<u8>,
}

impl<'a> RecordGenotypes<'a> {
    /// `sample_index` is `None` for a column with no reads.
    pub fn new(evidence: &'a [AltEvidence<'a>], sample_index: Option<usize>) -> Self {
        let mut genotypes = Self { evidence, sample_index, dosages: Vec::new() };
        if evidence.len() > 1 {
            let mut carried: Vec<_> = (genotypes.list_distinct_alts())
                .filter_map(|index| Some((index, evidence[index].get_score(sample_index)?)))
                .collect();
            carried.sort_by(|a, b| b.1.qual.total_cmp(&a.1.qual));
            // Each ALT gets its first copy before any gets a second.
            let ploidy = genotypes.get_ploidy().unwrap_or_default();
            let copies =
                (0..ploidy).flat_map(|copy| carried.iter().filter(move |(_, score)| score.genotype.dosage > copy));
            genotypes.dosages = vec![0; evidence.len()];
            copies.take(ploidy.into()).for_each(|&(index, _)| genotypes.dosages[index] += 1);
        }
        genotypes
    }

    /// The ALTs that no other ALT of the record represents.
    fn list_distinct_alts(&self) -> impl Iterator<Item = usize> + use<'a> {
        let alts = self.evidence.iter().enumerate();
        alts.filter(|(index, alt)| alt.genotype_alt_index == *index && !alt.is_placeholder).map(|(index, _)| index)
    }

    pub fn get_genotype(&self, alt_index: usize) -> Option<&'a Genotype> {
        Some(&self.evidence[alt_index].get_score(self.sample_index)?.genotype)
    }

    pub fn iter_genotypes(&self) -> impl Iterator<Item = Option<&'a Genotype>> + Clone {
        (0..self.evidence.len()).map(|index| self.get_genotype(index))
    }

    fn get_ploidy(&self) -> Option<u8> {
        self.iter_genotypes().flatten().map(|genotype| genotype.ploidy).next()
    }

    fn get_dosage(&self, alt_index: usize) -> u8 {
        self.dosages.get(alt_index).copied().or_else(|| Some(self.get_genotype(alt_index)?.dosage)).unwrap_or(0)
    }

    /// Writes `SVP_GT`, with an empty `prefix` in FORMAT: for each ALT, the genotype of a biallelic record.
    pub fn write_biallelic_genotypes(&self, output: &mut Vec<u8>, prefix: &str) {
        write_list(output, prefix, self.evidence.iter().enumerate(), |output, (index, alt)| {
            match self.get_genotype(index).filter(|genotype| genotype.ploidy > 0) {
                Some(genotype) => {
                    let dosage = self.get_dosage(alt.genotype_alt_index).min(genotype.ploidy);
                    let alleles =
                        repeat_n(Some(0), (genotype.ploidy - dosage).into()).chain(repeat_n(Some(1), dosage.into()));
                    write_alleles(output, alleles, b'/');
                }
                // `bcftools norm -m-` corrupts a list of strings whose lengths differ between samples.
                None => write_text(output, (self.evidence.len() > 1 && prefix.is_empty()).then_some("./.")),
            }
        });
    }

    /// The sorted allele numbers of GT. Those that an unscored ALT may take are missing.
    pub fn list_alleles(&self, default_ploidy: u8) -> Vec<Option<usize>> {
        let ploidy = usize::from(self.get_ploidy().unwrap_or(default_ploidy));
        let alts = self.list_distinct_alts().flat_map(|index| repeat_n(Some(index + 1), self.get_dosage(index).into()));
        let mut alleles: Vec<_> = alts.take(ploidy).collect();
        let is_complete =
            self.get_ploidy().is_some() && self.list_distinct_alts().all(|index| self.get_genotype(index).is_some());
        alleles.resize(ploidy.max(1), (is_complete && ploidy > 0).then_some(0));
        alleles.sort_unstable();
        alleles
    }

    /// `alleles` in the order of the reads' haplotypes, with the phase set, if every ALT among them is phased in it.
    pub fn phase_alleles(&self, alleles: &[Option<usize>]) -> Option<(Vec<Option<usize>>, Option<i32>)> {
        let (mut phased, mut phase_sets) = (vec![Some(0); alleles.len()], Vec::new());
        for index in self.list_distinct_alts().filter(|&index| self.get_dosage(index) > 0) {
            let phase = self.get_genotype(index)?.phase?;
            let haplotypes =
                phased.iter_mut().enumerate().filter(|(haplotype, _)| phase.haplotype_mask >> haplotype & 1 == 1);
            haplotypes.for_each(|(_, allele)| *allele = Some(index + 1));
            phase_sets.push(phase.phase_set);
        }
        let (mut sorted, phase_set) = (phased.clone(), *phase_sets.first()?);
        sorted.sort_unstable();
        (sorted == alleles && phase_sets.iter().all(|&other| other == phase_set)).then_some((phased, phase_set))
    }

    /// Writes `:GQ:PL:AD:DP` for the genotype `alleles`.
    pub fn write_likelihoods_and_depths(&self, alleles: &[Option<usize>], output: &mut Vec<u8>) {
        let likelihoods = alleles
            .iter()
            .copied()
            .collect::<Option<Vec<_>>>()
            .and_then(|alleles| self.list_phred_likelihoods(&alleles));
        let quality = match &likelihoods {
            Some(likelihoods) => Some(compute_quality(likelihoods.iter().copied())),
            None => {
                self.iter_genotypes().flatten().map(Genotype::get_quality).min().filter(|_| !alleles.contains(&None))
            }
        };
        write_list(output, ":", [quality.map(u32::from)], write_count);
        write_list(
            output,
            ":",
            likelihoods.map_or(vec![None], |values| values.into_iter().map(Some).collect()),
            write_count,
        );
        let get_depth = |genotype: &Genotype| genotype.alt_read_count + genotype.non_alt_read_count;
        let Some(depth) = self.iter_genotypes().flatten().map(get_depth).max() else {
            return output.extend_from_slice(b":.:.");
        };
        let alt_counts = self.evidence.iter().enumerate().map(|(index, alt)| {
            let is_distinct = alt.genotype_alt_index == index;
            if alt.is_placeholder || !is_distinct { Some(0) } else { Some(self.get_genotype(index)?.alt_read_count) }
        });
        let alt_total: u32 = alt_counts.clone().flatten().sum();
        write_list(output, ":", [Some(depth.saturating_sub(alt_total))].into_iter().chain(alt_counts), write_count);
        write_list(output, ":", [Some(depth.max(alt_total))], write_count);
    }

    /// PL in VCF's order, as the product of the ALTs' likelihoods. No genotype is more likely than `called_alleles`.
    fn list_phred_likelihoods(&self, called_alleles: &[usize]) -> Option<Vec<u32>> {
        let sum_likelihoods = |alleles: &[usize]| -> u32 {
            let phreds = self.evidence.iter().enumerate().map(|(index, alt)| {
                let dosage = alleles.iter().filter(|&&allele| allele == index + 1).count();
                match self.get_genotype(index).filter(|_| alt.genotype_alt_index == index) {
                    Some(genotype) => genotype.phred_likelihoods[dosage],
                    None if dosage > 0 => u8::MAX,
                    None => 0,
                }
            });
            phreds.map(u32::from).sum()
        };
        let genotype_count = (1..=called_alleles.len())
            .try_fold(1, |count: usize, copy| Some(count.checked_mul(self.evidence.len() + copy)? / copy));
        let genotype_count = genotype_count.filter(|&count| count <= MAX_GENOTYPE_COUNT)?;
        let (called_phred, mut alleles) = (sum_likelihoods(called_alleles), vec![0; called_alleles.len()]);
        let likelihoods = (0..genotype_count).map(|_| {
            let phred =
                sum_likelihoods(&alleles).saturating_sub(called_phred).max(u32::from(alleles != called_alleles));
            // The next genotype: increment the first allele that stays sorted, and reset those before it.
            let index = alleles.array_windows().position(|[a, b]| a < b).unwrap_or(alleles.len() - 1);
            alleles[index] += 1;
            alleles[..index].fill(0);
            phred.min(u8::MAX.into())
        });
        Some(likelihoods.collect())
    }
}

pub fn write_alleles(output: &mut Vec<u8>, alleles: impl IntoIterator<Item = Option<usize>>, separator: u8) {
    for (index, allele) in alleles.into_iter().enumerate() {
        output.extend((index > 0).then_some(separator));
        write_count(output, allele.map(|allele| allele as u32));
    }
}
