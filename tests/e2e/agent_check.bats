# `ktally agent --check` reads the credential files, and says what is wrong with each.
# shellcheck disable=SC2154 # run sets stderr
load common

# make_pair NAME OPENSSL_OPTION...
make_pair() {
	openssl req -x509 -nodes -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" -newkey "${@:2}" 2>/dev/null
}

setup() {
	need_tools openssl
	cd "$BATS_TEST_TMPDIR" || return
	make_pair client ec -pkeyopt ec_paramgen_curve:P-256
	make_pair other ed25519
}

# check STATUS KEY=VALUE...
check() {
	local status=$1
	shift
	run "-$status" --separate-stderr "$KTALLY" agent --check "${@/#/--set=push_}"
	[[ $output = *push_timeout=30s* && $stderr != *s3cret* ]]
}

# refused MESSAGE_PATTERN KEY=VALUE...
refused() {
	check 1 "${@:2}"
	echo "$stderr"
	[[ ${#stderr_lines[@]} = 1 && $stderr = ktally:\ push_$1 ]]
}

@test "good files pass, also as editors save them" {
	printf '\xef\xbb\xbf s3cret\r\n\r\n' >token
	echo me:s3cret >login
	{ echo '# two authorities' && cat other.pem client.pem; } | sed 's/$/\r/' >ca.pem
	cat client.key client.pem other.pem >both.pem
	ln -s token link
	check 0 bearer_token_file=link ca_file=ca.pem cert_file=client.pem key_file=client.key
	[ -z "$stderr" ]
	check 0 basic_auth_file=login cert_file=both.pem
	check 0 cert_file=other.pem key_file=other.key
	make_pair rsa rsa:1024
	openssl rsa -traditional -in rsa.key -out old.key
	check 0 cert_file=rsa.pem key_file=old.key
	check 0 key_file=client.key
	[[ $stderr = *'warning: push_key_file has no effect without push_cert_file' ]]
}

@test "every file that cannot be opened is named with its key and the cause" {
	mkfifo fifo
	check 1 bearer_token_file=gone ca_file=. cert_file=fifo key_file=client.key/x
	diff - <(echo "$stderr") <<-EOF
		ktally: push_bearer_token_file: cannot read the credentials in gone: No such file or directory
		ktally: push_ca_file: cannot read the certificates in .: it is not a regular file
		ktally: push_cert_file: cannot read the certificates in fifo: it is not a regular file
		ktally: push_key_file: cannot read the key in client.key/x: Not a directory
	EOF
}

@test "a secret of the wrong shape is refused, and never quoted" {
	echo >file
	refused 'bearer_token_file: file is empty*' bearer_token_file=file
	printf 's3cret\nmore\n' >file
	refused '*has several lines*' bearer_token_file=file
	echo s3cret | iconv -t UTF-16 >file
	refused '*is not plain text*UTF-8*' bearer_token_file=file
	printf 's3cret%020000d' 0 >file
	refused '*is too long*' bearer_token_file=file
	echo s3cret >file
	refused 'basic_auth_file: file must hold USER:PASSWORD' basic_auth_file=file
}

@test "certificates and keys must be PEM, current, and belong together" {
	touch empty
	openssl x509 -in client.pem -outform DER -out client.der
	sed 3d client.pem >damaged.pem
	for file in empty client.der damaged.pem client.key; do
		refused "ca_file: $file must hold certificates in PEM format*" ca_file=$file
		refused "cert_file: $file must hold certificates*" cert_file=$file key_file=client.key
	done
	refused 'key_file: not set, and client.pem holds no private key' cert_file=client.pem
	for file in empty other.pem; do
		refused "key_file: $file must hold a private key*" cert_file=client.pem key_file=$file
	done
	refused '*other.key does not belong to*client.pem' cert_file=client.pem key_file=other.key
	openssl pkey -in client.key -aes128 -passout pass:s3cret -out locked.key
	refused '*locked.key needs a passphrase*' cert_file=client.pem key_file=locked.key
	openssl x509 -in client.pem -signkey client.key -days -1 -out old.pem
	refused 'cert_file: *old.pem has expired*' cert_file=old.pem key_file=client.key
}
