#!/bin/bash
# A block of a singleton method, and a method in C.
set -eu

printf '\7\0\0\0\15\0\4\0\7\0\1\0block in openShopshop.rb' >"$1/block"
printf '\0\0\0\0\4\0\5\0\0\0\0\0eachArray' >"$1/c"
