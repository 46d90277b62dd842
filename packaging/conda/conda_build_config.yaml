c_stdlib:
  - sysroot
c_stdlib_version:
  - "2.17"
rust_compiler:
  - rust
rust_compiler_version:
  - "1.100"
