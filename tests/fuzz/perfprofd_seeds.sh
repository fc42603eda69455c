#!/bin/bash
set -euo pipefail

protoc-c --encode=perfprofd.Summary -I"$(dirname "$0")/../../proto" perfprofd.proto >"$1/summary" <<-'END'
	total_samples: 5
	programs { name: "app" usages { module: 1 stacks { offsets: 4096 count: 2 } }
		usages { stacks { offsets: [ 16, 4100 ] modules: [ 0, 1 ] count: 3 } ranges { end: 9 } } }
	modules { name: "[kernel.kallsyms]" placement { start: 8 offset: 8 symbol: "_text" } }
	modules { name: "/app" build_id: "abcd" }
END
