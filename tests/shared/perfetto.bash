# Shared by the tests that run Perfetto's own programs.
# shellcheck shell=bash disable=SC2034

# The inputs are small, so optimizing the WebAssembly would take most of the time.
PERFETTO=(node --liftoff-only --wasm-lazy-compilation "$ROOT/../shared/check/perfetto.js"
	"${PERFETTO_UI:-}")

need_perfetto() {
	need_tools node
	[ -d "${PERFETTO_UI:-}" ] || missing "needs PERFETTO_UI"
}
