#!/bin/bash
# Rebuilds built-in models: simulates each sample of samples.tsv that they need, aligns and calls it, then trains.
# Usage: models/recipe.sh DATA WORK [TARGET...]. docs/models.md lists the files in DATA and the programs needed.
# Finished samples and models in WORK are kept, and training has checkpoints, so an interrupted run resumes.
set -euo pipefail
script_directory=$(dirname "$(realpath "$0")")
data=$(realpath "${1:?usage: recipe.sh DATA WORK}")
mkdir -p "${2:?usage: recipe.sh DATA WORK}"
cd "$2"
threads=${THREADS:-$(nproc)}
targets=("${@:3}")
[ $# -gt 2 ] || targets=(default-long default cnnlsv csv-filter nanovar)
declare -A training_tables=([default-long]=long.tsv [default]=short.tsv [cnnlsv]=full.tsv [csv-filter]=images.tsv [nanovar]=full.tsv)
declare -A training_options=([default-long]='--members 8 --epochs 12' [default]='--epochs 8 --learning-rate 0.003'
    [csv-filter]='--pretrain-epochs 0')
needed_tables=$(for target in "${targets[@]}"; do echo "${training_tables[$target]:?no such target}"; done)

# Chromosome 20 from 40 Mb up is the test set, so it is excluded from the reference.
if [ ! -e ref.fa.fai ]; then
    samtools faidx "$data/reference/GRCh37_chr20.fa.gz" 20:1-39900000 | sed '1s/:.*//' > ref.fa
    gzip -dc "$data/reference/GRCh37_chrX_1-70M.fa.gz" >> ref.fa
    samtools faidx ref.fa
fi

# Prints the real haplotype $1 (GENOME:1 or GENOME:2) as VCF records with the genotype $2.
print_haplotype() {
    bcftools view -H "$data/truth/${1%:*}"_*_20_X.vcf.gz |
        awk -v OFS='\t' -v allele_offset=$((2 * ${1#*:} - 1)) -v gt="$2" \
            'substr($10, allele_offset, 1) == 1 { $8 = "."; $10 = gt; print }'
}

# Where the genomes have three or more alleles of a repeat, each haplotype gets a random quarter of their indels.
# The new alleles are as complex as the hardest real ones.
print_recombined_haplotypes() {
    for vcf in "$data"/truth/*_20_X.vcf.gz; do bcftools view -H "$vcf"; done | LC_ALL=C sort -s -k1,1 -k2,2n |
        awk -v OFS='\t' -v seed="$seed" '
        function draw_allele() { seed = seed * 48271 % 2147483647; return seed % 1000 < 250 }
        function flush_site() { if (allele_count >= 3) printf "%s", records; records = ""; allele_count = 0; site++ }
        $1 != contig || $2 > last_position + 500 { flush_site() }
        { contig = $1; last_position = $2; allele_count += !seen[site, int((length($5) - length($4)) / 8)]++ }
        { $8 = "."; $10 = draw_allele() "|" draw_allele(); records = records $0 "\n" }
        END { flush_site() }'
}

# Runs `svpipe simulate` on the sample's genome, with the given options added.
simulate_sample() {
    local options=(--reference ../ref.fa --repeats "$data/reference/GRCh37_tandem_repeats_gt100.bed.gz"
        --seed "$seed" -o .)
    add_spike_ins() { for spec; do options+=(--plant "$spec"); done; }
    case $layout in
        sparse) # Both chromosomes, sequenced only around the sites.
            options+=(--margin $((2200 + seed % 4 * 300)))
            add_spike_ins repeat:450 empty:100 ins:130:50-3000 del:90:50-3000 ins:20:3000-20000 del:15:3000-60000 \
                dup:35:60-40000 inv:35:150-60000 bnd:12 ;;
        compact) # As sparse, but small enough for deep and noisy short reads.
            local contig_regions=(20:1-20000000 X:1-25000000 X:25000001-70000000 20:15000001-39900000)
            options+=(--margin 2600 --region "${contig_regions[seed % 4]}")
            add_spike_ins repeat:80 ins:110:50-4000 del:50:50-4000 {dup,inv}:12:100-5000 ;;
        recombined)
            options+=(--margin 2500)
            add_spike_ins {ins,del}:20:50-3000 ;;
        tangled) # Repeats as complex as subtelomeric ones, of which the real haplotypes have too few.
            options+=(--margin 2200)
            add_spike_ins tangle:1000:30-600 ;;
        tangled:*)
            options+=(--margin 2200 --fraction "${layout#*:}")
            add_spike_ins tangle:350:30-600 ;;
        junctions) # Short dispersed duplications resemble translocations.
            options+=(--margin 1500 --region 20:1-15000000 --region X:3000000-20000000)
            add_spike_ins bnd:130:20000-60000 ins:200:250-950 ;;
        dense) # Full-length reads and uniform depth, for chimeras and for events that are scored by depth.
            options+=(--region "20:$((seed % 6 * 3 + 1))000000-$((seed % 6 * 3 + 6))000000"
                --region "X:$((seed % 9 * 5 + 3))000000-$((seed % 9 * 5 + 9))000000")
            add_spike_ins {del,dup}:7:50000-300000 inv:3:50000-300000 bnd:8 repeat:60 ins:70:200-25000 \
                {del,dup,inv}:25:200-45000 ;;
        paralogs) # Reads of a copy that the reference lacks map to its source.
            options+=(--margin 2500 --region X:3000000-40000000)
            add_spike_ins paralog:200:700-18000 ;;
        inversions) # Aligners extend an alignment past a junction, and report indels there.
            options+=(--margin 2000 --region 20:1-22000000)
            add_spike_ins inv:420:250-5000 ;;
        strays) # Events in one or two reads, which model chimeras and other artefacts.
            # Mismapped short reads cluster, so their false events have a few pairs.
            if [ "$simulator" = illumina ]; then options+=(--fraction 0.05 --margin 4000); else options+=(--fraction 0.025); fi
            options+=(--region "X:$((seed % 5 * 10 + 3))000000-$((seed % 5 * 10 + 10))000000")
            add_spike_ins {del,dup}:5:52000-200000 {del,dup,inv}:55:400-45000 ins:40:200-9000 bnd:40:5000-9000 ;;
        large) # Mostly events that are scored by depth, some of them adjacent.
            options+=(--region "X:$((seed % 4 * 12 + 3))000000-$((seed % 4 * 12 + 17))000000")
            add_spike_ins {del,dup}:22:52000-400000 inv:4:52000-400000 bnd:4 ;;
        crowded) # Full-length reads, with the many small SVs that the image methods need.
            options+=(--region "20:$((seed % 4 * 6 + 1))000000-$((seed % 4 * 6 + 8))000000"
                --region "X:$((seed % 7 * 7 + 3))000000-$((seed % 7 * 7 + 11))000000")
            add_spike_ins repeat:90 {ins,del}:70:50-600 {ins,del}:12:600-15000 {dup,inv}:30:150-30000 bnd:4 ;;
        complex) # Rearrangements that callers state imperfectly, among reads with artefacts that resemble them.
            [ "$simulator" = illumina ] || options+=(--artefacts "0.$((seed % 3 * 5 + 10))")
            options+=(--margin 2000
                --region "20:$((seed % 6 * 3 + 1))000000-$((seed % 6 * 3 + 4))000000"
                --region "X:$((seed % 6 * 8 + 12))000000-$((seed % 6 * 8 + 15))000000")
            add_spike_ins delins:35:50-1000 delins:15:1000-12000 delpair:30 inv:25:50-400 invflank:20:500-30000 \
                invdup:15:300-20000 dispersed:12:300-20000 reciprocal:3:20000-40000 {del,dup,inv}:6:500-10000 empty:20 ;;
        images) # For CSV-Filter: full-length reads, and about one SV per read length.
            local regions=(20:{0,5,10,15,20,30,34} X:{3,8,13,18,23,28,33,38,43,48,53,62})
            local region=${regions[seed % ${#regions[@]}]}
            options+=(--region "${region}000001-$((${region#*:} + 5))000000")
            add_spike_ins repeat:60 tangle:12:50-600 {ins,del}:75:50-400 {ins,del}:20:400-3000 {ins,del}:4:3000-15000 ;;
        mosaic:*)
            options+=(--margin 2500 --fraction "${layout#*:}" --region "X:1-$((seed % 4 * 8 + 20))000000"
                --region 20:1-12000000)
            add_spike_ins repeat:130 empty:60 {ins,del}:30:50-15000 {dup,inv}:20:150-30000 bnd:6 ;;
    esac
    if [[ $layout != tangled* ]]; then
        options+=(--variants known.vcf)
        printf '##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tknown\n'
        if [ "$layout" = recombined ]; then
            print_recombined_haplotypes
        else
            print_haplotype "$first_haplotype" '1|0'
            print_haplotype "$second_haplotype" '0|1'
        fi
    fi > known.vcf
    svpipe simulate "${options[@]}" "$@"
}

simulate_reads() {
    if [ "$simulator" = art ]; then
        local length=${read_length%/*} fragment_length=${read_length#*/} instrument=HS25
        [ "$length" -gt 150 ] && instrument=MSv3
        simulate_sample --haplotypes
        art_illumina -ss $instrument -p -l "$length" -m "$fragment_length" -s $((fragment_length / (4 + seed % 4))) \
            -rs "$seed" -na -q -f "$(awk "BEGIN { print $depth / 2 }")" -i haplotypes.fa -o reads
        rm haplotypes.fa
    elif [ "$simulator" = illumina ]; then
        local length insert_size insert_deviation depth_bias artefact_fraction
        IFS=/ read -r length insert_size insert_deviation depth_bias artefact_fraction <<< "$read_length"
        simulate_sample --platform illumina --depth "$depth" --error-rate "$error_rate" --read-length "$length" \
            --insert-size "$insert_size" --insert-deviation "$insert_deviation" --depth-bias "$depth_bias" \
            --artefacts "$artefact_fraction"
    elif [ "$simulator" = pbsim ]; then
        simulate_sample --haplotypes
        pbsim --prefix pbsim --seed "$seed" --model_qc /usr/share/pbsim/models/model_qc_clr \
            --depth "$(awk "BEGIN { print $depth / 2 }")" --accuracy-mean "$(awk "BEGIN { print 1 - $error_rate }")" \
            --length-mean "$read_length" --length-sd $((read_length / 2)) --length-min 400 haplotypes.fa
        cat pbsim_*.fastq > reads.fq
        rm pbsim_* haplotypes.fa
    else
        simulate_sample --platform "$simulator" --depth "$depth" --error-rate "$error_rate" --read-length "$read_length"
    fi
}

align_reads() {
    local options=(-x "$preset")
    # The scoring parameters of PacBio's aligner, which produced many HiFi BAMs.
    [ "$preset" = pbmm2 ] && options=(-k19 -w19 -A1 -B4 -O "6,26" -E "2,1" -z "400,50" -r2000 -g5000 --eqx)
    # CSV-Filter draws secondary alignments.
    [ "$layout" = images ] || options+=(--secondary=no)
    if [ "$preset" = bwa ]; then
        [ -e ../ref.fa.sa ] || bwa index ../ref.fa
        bwa mem -p -t "$threads" -K 10000000 -R '@RG\tID:1\tSM:1' ../ref.fa reads.fq
    else
        minimap2 -t "$threads" -a -Y "${options[@]}" ../ref.fa reads*.fq
    fi | samtools sort -l1 -m2G -o reads.bam
    samtools index reads.bam
    rm reads*.fq
}

# In a repeat, a real truth set holds an aligner's representation of the assembly, not the mutations that made the
# allele. These scoring parameters favour a few long gaps.
realign_truth() {
    simulate_sample --haplotypes
    minimap2 -t "$threads" -c --secondary=no -x asm5 -A1 -B5 -O 5,56 -E 4,1 -z 10000,50 ../ref.fa haplotypes.fa |
        awk -f "$script_directory/respell.awk" regions.bed truth.vcf - > respelled.part
    mv respelled.part respelled.vcf
    rm haplotypes.fa
}

call_short_reads() {
    delly call -g ../ref.fa reads.bam > delly.vcf
    dysgu run --clean -p "$threads" --max-cov 1000 ../ref.fa dysgu reads.bam > dysgu.part
    mv dysgu.part dysgu.vcf
}

call_long_reads() {
    local cluster_bias=100 insertion_ratio=0.3 deletion_ratio=0.3 skip_consensus=
    [ "$layout" = paralogs ] && skip_consensus=yes
    [ $((seed % 2)) = 1 ] && [ "$simulator" != clr ] && cluster_bias=1000 insertion_ratio=0.9 deletion_ratio=0.5
    sniffles -i reads.bam --reference ../ref.fa -v sniffles.vcf -t "$threads" --all-contigs
    mkdir cutesv
    cuteSV reads.bam ../ref.fa cutesv.vcf cutesv -t "$threads" -s 2 --genotype --max_size -1 --ignore_sequence \
        --max_cluster_bias_{INS,DEL}=$cluster_bias \
        --diff_ratio_merging_INS $insertion_ratio --diff_ratio_merging_DEL $deletion_ratio
    # SVIM would spend minutes on the consensus sequences of so many long insertions.
    svim alignment svim reads.bam ../ref.fa ${skip_consensus:+--skip_consensus}
    # Single-read calls are examples of noise. One in 8 is kept, or they would outnumber the other calls.
    awk '/^#/ || !/SUPPORT=1;/ || NR % 8 == 0' svim/variants.vcf > svim.vcf
    rm -r cutesv svim
}

# The events of the strays layout become false calls. Training skips an SV type that the truth set lacks, so this truth
# set has an inversion and a breakend outside the regions.
make_false_calls() {
    mv truth.vcf strays.part
    grep '^#' strays.part > truth.vcf
    printf '20\t%s\t.\tN\t%s\t.\tPASS\t%s\tGT\t1|0\n' 500000 '<INV>' END=501000 600000 'N[20:900000[' . >> truth.vcf
    mv strays.part strays.vcf
}

# cnnLSV and NanoVar need full-length, long reads. CSV-Filter has its own samples, which need no calls.
printf 'bam\ttruth\tregions\tfraction\tcalls\tcalls\tcalls\n' | tee long.tsv short.tsv images.tsv > full.tsv
while read -r seed layout first_haplotype second_haplotype simulator depth error_rate read_length preset; do
    tables=(long.tsv)
    case $layout-$simulator in
        images-*) tables=(images.tsv) ;;
        *-art | *-illumina) tables=(short.tsv) ;;
        dense-* | crowded-*) tables+=(full.tsv) ;;
    esac
    grep -qxF "$needed_tables" < <(printf '%s\n' "${tables[@]}") || continue
    call_function=call_long_reads calls=("$seed"/{sniffles,cutesv,svim}.vcf)
    [ "${tables[0]}" = short.tsv ] && call_function=call_short_reads calls=("$seed"/{delly,dysgu}.vcf)
    [ "$layout" = strays ] && call_function=make_false_calls calls=("$seed/strays.vcf")
    last_output=${calls[-1]}
    [ "$layout" = images ] && call_function=true calls=() last_output=$seed/reads.bam.bai
    if [ ! -e "$last_output" ]; then
        echo "$(date +%T) sample $seed: $layout, $simulator, ${depth}x; log in $PWD/$seed.log" >&2
        rm -rf "$seed" && mkdir "$seed"
        (cd "$seed"; simulate_reads; align_reads; $call_function) < /dev/null > "$seed.log" 2>&1
    fi
    truth=$seed/truth.vcf
    if [[ $layout =~ sparse|compact|recombined|tangled ]]; then
        truth=$seed/respelled.vcf
        [ -e "$truth" ] || (cd "$seed"; realign_truth) < /dev/null >> "$seed.log" 2>&1
    fi
    fraction=$(sed -n 's/.*://p' <<< "$layout")
    printf '%s\n' "$seed/reads.bam" "$truth" "$seed/regions.bed" "$fraction" "${calls[@]}" | paste -s | tee -a "${tables[@]}" > /dev/null
done < <(tail -n +2 "$script_directory/samples.tsv")

# The default model has an ensemble for each read type. `default` trains that for short reads, and takes that for long
# reads from `default-long` or, if WORK has none, from the built-in model.
for target in "${targets[@]}"; do
    # shellcheck disable=SC2206 # The options are separate words.
    options=(--method "${target%-long}" --sets "${training_tables[$target]}" ${training_options[$target]:-} --seed 1)
    [ "$target" = default ] && options+=(--init "$(find . -maxdepth 1 -name default-long.onnx | grep . || echo default)")
    [ -e "$target.onnx" ] || svpipe train "${options[@]}" -o "$target.onnx"
    [ "$target" = default-long ] || cp "$target.onnx" "$script_directory"
done
