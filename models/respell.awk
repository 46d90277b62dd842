# Rewrites a simulated truth set as it would come from aligning an assembly, which is how real truth sets are made.
# Usage: awk -f respell.awk regions.bed truth.vcf haplotypes.paf. The output records are unsorted.
# A region keeps its records unless all are indels of up to 5 kb, and one alignment of each haplotype spans it.
BEGIN { FS = OFS = "\t" }
function get_region(contig, pos) { return region[contig, int(pos / 500)] }
function get_info(key) { return match($8, key "=[^;]*") ? substr($8, RSTART + length(key) + 1, RLENGTH - length(key) - 1) : "" }

FILENAME == ARGV[1] {
    start[NR] = $2; end[NR] = $3
    for (bin = int($2 / 500); bin <= int($3 / 500); bin++) region[$1, bin] = NR
}
FILENAME == ARGV[2] && /^#/ { print }
FILENAME == ARGV[2] && !/^#/ {
    records[get_region($1, $2)] = records[get_region($1, $2)] $0 "\n"
    if (get_info("SVTYPE") !~ /INS|DEL/ || get_info("SVLEN") + 0 > 5000)
        keeps_records[get_region($1, $2)] = keeps_records[get_region($1, $2 + get_info("SVLEN"))] = 1
}
FILENAME == ARGV[3] && $5 == "+" && (region_index = get_region($6, ($8 + $9) / 2)) &&
    $8 <= start[region_index] && end[region_index] <= $9 {
    haplotype = substr($1, 2, 1)
    spanning_count[region_index, haplotype]++
    pos = $8
    for (cigar = substr($NF, 6); match(cigar, /[MID]/); cigar = substr(cigar, RSTART + 1)) {
        size = substr(cigar, 1, RSTART - 1) + 0; operation = substr(cigar, RSTART, 1)
        if (operation != "M" && size >= 30)
            aligned_records[region_index] = aligned_records[region_index] $6 OFS pos "\t.\tN\t" \
                (operation == "I" ? "<INS>" : "<DEL>") "\t.\tPASS\tSVLEN=" size "\tGT\t" (haplotype == 1 ? "1|0" : "0|1") "\n"
        if (operation != "I") pos += size
    }
}
END {
    for (region_index in start)
        if (!keeps_records[region_index] && spanning_count[region_index, 1] == 1 && spanning_count[region_index, 2] == 1)
            records[region_index] = aligned_records[region_index]
    for (region_index in records) printf "%s", records[region_index]
}
