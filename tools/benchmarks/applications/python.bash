# shellcheck shell=bash disable=SC2034,SC2154
APPLICATION='gunicorn with Django'
RIVAL=py-spy
WHOLE='^_start;.*;<module>[; ]'
PY_SPY=$RUNTIMES/python-py-spy/bin/py-spy

start_application() {
	need_tools pgrep /usr/bin/gunicorn "$PY_SPY"
	launch /usr/bin/python3 -B /usr/bin/gunicorn --chdir "$WORKLOADS/python" --bind 127.0.0.1:0 shop
	eventually grep -qs 'Booting worker' output
	url=$(grep -o 'http://127.0.0.1:[0-9]*' output)
	target=$(pgrep -P "$target")
}

pace() {
	requests_per_second -H 'Accept-Encoding: gzip' "$url/?count=30"
}

# py-spy counts its duration in samples, so it is stopped by the clock.
attach_rival() {
	timeout --preserve-status -s INT "$LENGTH" "$PY_SPY" record -r "$HZ" -p "$target" -f raw -o rival.out
}
