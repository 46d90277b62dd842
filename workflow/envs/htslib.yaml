# svpipe is not in a conda channel, so the jobs take it from the PATH.
channels:
  - conda-forge
  - bioconda
  - nodefaults
dependencies:
  - bcftools >=1.16
  - coreutils
  - gzip
  - htslib >=1.16
  - python >=3.11
