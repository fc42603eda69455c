# Shared by the tests that run Perfetto's own programs.
# shellcheck shell=bash disable=SC2034

# The inputs are small, so optimizing the WebAssembly would take most of the time.
PERFETTO=(node --liftoff-only --wasm-lazy-compilation "$ROOT/../shared/check/perfetto.js"
	"${PERFETTO_UI:-}")
