#!/bin/bash
# Writes the recipe for bioconda, which requires a release archive, its checksum and a home page instead of a checkout.
# Usage: export.sh ARCHIVE_URL HOME_URL RECIPES_DIRECTORY. The output is RECIPES_DIRECTORY/svpipe.
set -euo pipefail
[ $# = 3 ] || { sed -n '2,3s/^# //p' "$0" >&2; exit 2; }
recipe_directory=$(dirname "$(realpath "$0")") output_directory=$3/svpipe

sha256=$(curl -fsSL --url "$1" | sha256sum | cut -d ' ' -f 1) ||
    { echo "$1: cannot download the archive; publish the release first" >&2; exit 1; }
mkdir -p "$output_directory"
cp "$recipe_directory"/{build.sh,run_test.sh,conda_build_config.yaml} "$output_directory"
awk -v url="$1" -v home="$2" -v sha256="$sha256" '
    $1 == "git_url:" { print "  url: " url "\n  sha256: " sha256; next }
    { print }
    $0 == "about:" { print "  home: " home }' "$recipe_directory/meta.yaml" > "$output_directory/meta.yaml"
