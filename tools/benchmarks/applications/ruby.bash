# shellcheck shell=bash disable=SC2034,SC2154
APPLICATION='Puma with Sinatra, on Ruby 3.1'
RIVAL=rbspy
WHOLE='^(_start|[_a-z]*clone3?);.*;(<main>|block [^;]*Puma::)'
RBSPY=$RUNTIMES/ruby-rbspy/bin/rbspy

start_application() {
	need_tools /usr/bin/puma "$RBSPY"
	launch /usr/bin/puma -q -e production -t 4:4 -b tcp://127.0.0.1:0 "$WORKLOADS/ruby/config.ru"
	eventually grep -qs 'Use Ctrl-C' output
	url=$(grep -o 'http://127.0.0.1:[0-9]*' output)
}

pace() {
	requests_per_second -H 'Accept-Encoding: gzip' "$url/?count=30"
}

attach_rival() {
	"$RBSPY" record --silent -r "$HZ" -d "$LENGTH" -p "$target" --format collapsed -f rival.out \
		--raw-file rival.raw
}
