#!/bin/sh
set -eu
printf '1000 100 JS:*a x.js:1\n1040 20 b\n1000 10 c\n10f0 40 d\n' >"$1/overlaps"
printf '0x00007f0000001000 0x0000000000000040 int A.b(int)\r\n\nffffffffffffff00 ff last' >"$1/java"
