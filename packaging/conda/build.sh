#!/bin/bash
set -euo pipefail
cargo-bundle-licenses --format yaml --output THIRDPARTY.yml
cargo install --locked --no-track --root "$PREFIX" --path .
install -Dm644 -t "$PREFIX/share/man/man1" man/*.1
for completion in bash:bash-completion/completions/svpipe zsh:zsh/site-functions/_svpipe fish:fish/vendor_completions.d/svpipe.fish; do
    "$PREFIX/bin/svpipe" completions "${completion%%:*}" | install -Dm644 /dev/stdin "$PREFIX/share/${completion#*:}"
done
mkdir -p "$PREFIX/share/svpipe"
cp -r ploidy workflow  "$PREFIX/share/svpipe"
