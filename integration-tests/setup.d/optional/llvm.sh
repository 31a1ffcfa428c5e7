# shellcheck shell=bash
# Merges the profiles of deploy/build. Its major version must be that of `rustc -vV`'s LLVM.
from_conda llvm-tools=22.1.2
expose llvm-profdata
