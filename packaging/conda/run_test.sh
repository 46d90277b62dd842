#!/bin/bash
set -euo pipefail
svpipe --bam testdata/reads.bam testdata/calls.vcf | svpipe eval --truth testdata/truth.vcf --min-f1 0.7
test -f "$PREFIX/share/man/man1/svpipe.1"
