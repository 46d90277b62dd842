#!/bin/bash
# Scores svpipe on Genome in a Bottle's HG002 SV benchmark, for anyone who has a whole genome's long reads.
# NOT YET RUN on those reads.
# Usage: giab.sh READS.bam REFERENCE.fa TRUTH.vcf.gz REGIONS.bed WORK, with the programs of accuracy/setup.sh on the path.
# For GRCh37, the truth and regions are HG002_SVs_Tier1_v0.6.vcf.gz and .bed, of NIST's release NIST_SV_v0.6.
set -euo pipefail
[ $# = 5 ] || { sed -n '2,5s/^# //p' "$0" >&2; exit 2; }
workflow=$(dirname "$(realpath "$0")")/../workflow/Snakefile
bam=$(realpath -es "$1") reference=$(realpath -es "$2") truth=$(realpath -es "$3") regions=$(realpath -es "$4") threads=$(nproc)
mkdir -p "$5" && cd "$5"

[ -s sniffles.vcf ] || sniffles -i "$bam" --reference "$reference" -v sniffles.vcf -t "$threads" --all-contigs --allow-overwrite
[ -s cutesv.vcf ] || cuteSV "$bam" "$reference" cutesv.vcf "$(mktemp -dp .)" -t "$threads" -s 2 --genotype
[ -s svim.vcf ] || { svim alignment svim "$bam" "$reference" && bcftools view -i 'SUPPORT>=2' -o svim.vcf svim/variants.vcf; }
for caller in sniffles cutesv svim; do printf 'HG002\t%s\t%s\t%s.vcf\n' "$bam" $caller $caller; done |
    sed '1i sample\tbam\tcaller\tvcf' > samples.tsv
snakemake -s "$workflow" --cores "$threads" --config samples=samples.tsv >&2

for calls in {sniffles,cutesv,svim}.vcf results/{merged,filtered}.vcf.gz; do
    printf '%-25s' "$calls"
    svpipe eval --truth "$truth" --regions "$regions" --dup-to-ins "$calls" | sed -n 2p
done | sed '1i calls                    type  size             tp      fp      fn precision  recall      f1'
