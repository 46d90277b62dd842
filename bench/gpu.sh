#!/bin/bash
# Checks and times a GPU from a prebuilt binary, with no network and no Rust on the GPU's machine.
#   bench/gpu.sh pack BUNDLE.tar.gz LIBRARY...     bundles svpipe, the test data and ONNX Runtime's libraries
#   svpipe-gpu/gpu.sh run webgpu|cuda [COPIES]     compares each model with the CPU, then times CSV-Filter
#   svpipe-gpu/gpu.sh train [COPIES]               times CSV-Filter's training on the CPU and with WebGPU
# BAM and VCF in the environment replace the test data in `run`.
set -euo pipefail
script_directory=$(dirname "$(realpath "$0")")
work_directory=$(mktemp -d)
exit_status=0
trap 'rm -r "$work_directory"' EXIT

pack_bundle() {
    local bundle=${1:?give the name of the bundle} contents=$work_directory/svpipe-gpu
    mkdir "$contents"
    strip -o "$contents/svpipe" "$(command -v svpipe)"
    cp -L "$0" "$script_directory"/../testdata/{reads.bam,reads.bam.bai,calls.vcf,truth.vcf} "${@:2}" "$contents"
    tar -C "$work_directory" -cz svpipe-gpu > "$bundle"
}

# Uses the bundled binary and libraries, and the CUDA and cuDNN of Python's nvidia packages, which PyTorch installs.
enter_bundle() {
    local nvidia_directories
    nvidia_directories=$(python3 -c 'import glob, nvidia
print(*(path for root in nvidia.__path__ for path in glob.glob(root + "/*/lib")), sep=":")' 2> /dev/null || true)
    export PATH=$script_directory:$PATH
    export LD_LIBRARY_PATH=$script_directory${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}${nvidia_directories:+:$nvidia_directories}
    ORT_DYLIB_PATH=$(find "$script_directory" -name 'libonnxruntime.so*' -print -quit | grep . || echo "${ORT_DYLIB_PATH:-}")
    export ORT_DYLIB_PATH
    bam=$(realpath "${BAM:-$script_directory/reads.bam}") vcf=$(realpath "${VCF:-$script_directory/calls.vcf}")
    cd "$work_directory"
    nvidia-smi -L 2> /dev/null || true
}

# Prints the wall time of a command in seconds. Its standard error goes to the file `log`.
time_command() {
    local TIMEFORMAT=%R
    { time "$@" 2> log; } 2>&1 || { echo "failed: $*" | cat - log >&2; exit 1; }
}

# Sets exit_status if single precision changes a FILTER, or a QUAL by more than its last digit.
compare_models() {
    local device=$1 model precision
    printf '%-11s %-17s %16s %20s\n' model options 'changed FILTERs' 'largest QUAL change'
    for model in default cnnlsv csv-filter nanovar; do
        time_command svpipe --bam "$bam" --model $model --device cpu -o cpu.vcf "$vcf" > /dev/null
        for precision in '' --half-precision; do
            time_command svpipe --bam "$bam" --model $model --device "$device" $precision -o gpu.vcf "$vcf" > /dev/null
            paste <(grep -v '^#' cpu.vcf | cut -f 6,7) <(grep -v '^#' gpu.vcf | cut -f 6,7) |
                awk -v model=$model -v options="$precision" '
                { change = $1 > $3 ? $1 - $3 : $3 - $1; if (change > max_change) max_change = change; changed += $2 != $4 }
                END {
                    printf "%-11s %-17s %16s %20.1f\n", model, options, changed " of " NR, max_change
                    exit options == "" && (changed || max_change > 0.11)
                }' || exit_status=1
        done
    done
    grep 'no GPU' log || true
}

# Times CSV-Filter on $1 copies of each record, start-up included. The other arguments are svpipe's options.
time_filter() {
    local seconds
    # Equal alleles are scored once, so each copy is one base further right.
    awk -F '\t' -v OFS='\t' -v copies="$1" '/^#/ { print; next } { for (i = 0; i < copies; i++) { print; $2++ } }' \
        "$vcf" > copies.vcf
    seconds=$(time_command svpipe --bam "$bam" --model csv-filter "${@:2}" -o /dev/null copies.vcf)
    awk -v options="${*:2}" -v seconds="$seconds" '!/^#/ { count++ }
        END { printf "%-34s %8d %8.2f %10.0f\n", options, count, seconds, count / seconds }' copies.vcf
}

check_inference() {
    local device=${1:-webgpu} copies=${2:-400}
    compare_models "$device"
    printf '\n%-34s %8s %8s %10s\n' "csv-filter on $(nproc) threads" records seconds records/s
    time_filter $((copies / 40 + 1)) --device cpu --threads 1
    time_filter $((copies / 4 + 1)) --device cpu
    time_filter 1 --device "$device"
    time_filter "$copies" --device "$device"
    time_filter "$copies" --device "$device" --half-precision
    echo "--device auto selects $(svpipe --bam "$bam" --model csv-filter "$vcf" 2> log | sed -n 's/^##svpipeDevice=//p')"
}

# The sample is repeated to have enough examples, so the models are good only for timing.
time_training() {
    local device seconds
    for _ in $(seq "${1:-24}"); do printf '%s\t%s\n' "$script_directory"/{reads.bam,truth.vcf}; done |
        sed '1i bam\ttruth' > sets.tsv
    for device in cpu webgpu; do
        seconds=$(time_command svpipe train --method csv-filter --sets sets.tsv --epochs 1 --device $device -o model.onnx)
        echo "training csv-filter on $device: $seconds s"
    done
}

case ${1:-} in
    pack) pack_bundle "${@:2}" ;;
    run) enter_bundle; check_inference "${@:2}" ;;
    train) enter_bundle; time_training "${@:2}" ;;
    *) sed -n '2,6s/^# //p' "$0" >&2; exit 2 ;;
esac
exit $exit_status
