#!/bin/bash
# Makes the files of this directory: a random genome with tandem repeats, a sample of it from `svpipe simulate`, and
# the merged calls of three callers. It needs the programs of models/recipe.sh.
set -euo pipefail
testdata=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

awk 'function draw_base() { seed = seed * 16807 % 2147483647; return substr("ACGT", int(seed / 1024) % 4 + 1, 1) }
function draw_bases(count,  sequence) { while (count--) sequence = sequence draw_base(); return sequence }
BEGIN {
    seed = 7
    for (contig = 1; contig <= 2; contig++) {
        print ">chr" contig
        for (block = 0; block < (contig == 1 ? 14 : 7); block++) {
            unit = draw_bases(12 + block % 3 * 9); repeat = ""
            while (length(repeat) < 500) repeat = repeat unit
            sequence = draw_bases(9500) substr(repeat, 1, 500)
            print "chr" contig "\t" block * 10000 + 9500 "\t" block * 10000 + 10000 > "repeats.bed"
            for (pos = 1; pos < 10000; pos += 100) print substr(sequence, pos, 100)
        }
    }
}' > ref.fa
samtools faidx ref.fa
svpipe simulate --reference ref.fa --repeats repeats.bed --platform ont --error-rate 0.02 --read-length 7000 --depth 18 \
    --plant bnd:1:25000 --plant inv:2:800-3000 --plant dup:2:300-6000 --plant del:8:60-2500 --plant ins:8:60-2500 \
    --plant repeat:6:60-300 --seed 3 -o .
minimap2 -a -Y -x map-ont -R '@RG\tID:1\tSM:demo' ref.fa reads.fq | samtools sort --no-PG -l9 -o reads.bam
samtools index reads.bam

sniffles -i reads.bam --reference ref.fa -v sniffles.vcf --all-contigs
cuteSV reads.bam ref.fa cutesv.vcf . -s 2 --genotype
svim alignment . reads.bam ref.fa && mv variants.vcf svim.vcf
for caller in sniffles cutesv svim; do
    grep -vE '^##(command|CommandLine|fileDate)' $caller.vcf | bcftools sort -Oz -o $caller.vcf.gz
    bcftools index $caller.vcf.gz
done
bcftools merge --no-version -m id --force-samples {sniffles,cutesv,svim}.vcf.gz -o calls.vcf
cp ref.fa ref.fa.fai repeats.bed truth.vcf regions.bed reads.bam calls.vcf "$testdata"
cp reads.bam.bai "$testdata"
# Each caller's records, for the README and the workflow.
for caller in sniffles:SAMPLE cutesv:NULL svim:Sample; do
    bcftools view --no-version -I -s "${caller#*:}" -i "ID~\"^${caller%:*}/i\"" \
        -Oz -o "$testdata/${caller%:*}.vcf.gz" calls.vcf
    bcftools index -f "$testdata/${caller%:*}.vcf.gz"
done
