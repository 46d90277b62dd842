package:
  name: svpipe
  version: 0.5.1

source:
  git_url: ../..

build:
  number: 0
  skip: true  # [not linux]
  run_exports:
    - {{ pin_subpackage('svpipe', max_pin="x.x") }}

requirements:
  build:
    - {{ compiler('c') }}
    - {{ compiler('rust') }}
    - {{ stdlib('c') }}
    - cargo-bundle-licenses

# Bioconda repeats the commands in a container that has only the package, so the test that needs data is in run_test.sh.
test:
  source_files:
    - testdata
  commands:
    - svpipe --version
    - svpipe train --help > /dev/null

about:
  license: MIT
  license_family: MIT
  license_file:
    - LICENSE
    - THIRDPARTY.yml
  summary: A Unix filter that checks structural-variant calls against the reads
