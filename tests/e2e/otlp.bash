# OpenTelemetry's own decoder, from conda-forge.
# shellcheck shell=bash

OTLP_RUNTIME=${RUNTIME_CACHE:-$ROOT/build/runtimes}/otlp-1.45
[[ $OTLP_RUNTIME = /* ]] || OTLP_RUNTIME=$ROOT/$OTLP_RUNTIME

need_otlp() {
	[ -e "$OTLP_RUNTIME/.complete" ] || missing "needs OTLP's decoder: run tools/runtimes otlp-1.45"
}

# otlp_decoder [FILE]: see otlp_decoder.py.
otlp_decoder() {
	"$OTLP_RUNTIME/bin/python" -B "$WORKLOADS/otlp_decoder.py" "$@"
}
