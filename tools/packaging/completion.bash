# Bash completion for ktally. Commands, options and their values are read from its help.
# shellcheck shell=bash

# _ktally_argument OPTION < HELP: prints what follows the option, such as FILE or auto|fp.
_ktally_argument() {
	awk -F '  +' -v option="$1" '/^ +-/ {
		n = split($2, word, /,? |=/)
		for (i = 1; i <= n; i++)
			if (word[i] == option && word[n] !~ /^-/) { print word[n]; exit }
	}'
}

_ktally_options() {
	awk -F '  +' '/^ +-/ { print $2 }' | grep -oE -- '--[a-z][a-z0-9-]*'
}

# _ktally_offer COMPGEN_ARGUMENT...
_ktally_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

# Offers words for the last item of a list with commas.
_ktally_offer_item() {
	local before=${current%"${current##*,}"}
	mapfile -t COMPREPLY < <(compgen -P "$before" -W "$1" -- "${current##*,}")
}

# Offers keys that a value is to follow.
_ktally_offer_key() {
	_ktally_offer -S = -W "$1"
	COMPREPLY=("${COMPREPLY[@]/%.=/.}")
	compopt -o nospace 2>/dev/null || :
}

# _ktally_names [TOPIC]: the commands, or what a topic of help lists.
_ktally_names() {
	"$ktally" help "$@" 2>/dev/null | awk '/^  [^ ]/ { print $1 }'
}

_ktally_tracepoints() {
	"$ktally" trace --list 2>/dev/null
}

# Tracepoints are many, so they are offered only once nothing else fits.
_ktally_offer_events() {
	_ktally_offer_item "$(_ktally_names events)"
	((${#COMPREPLY[@]})) || _ktally_offer_item "$(_ktally_tracepoints)"
}

_ktally_offer_setting() {
	local key=${current%%=*}=
	if [[ $current != *=* ]]; then
		_ktally_offer_key "$("$ktally" agent --check 2>/dev/null | cut -d= -f1) label."
		return
	fi
	current=${current#*=}
	case $key in
	events=) _ktally_offer_events ;;
	sample_labels=) _ktally_offer_item "$(_ktally_names labels)" ;;
	*) return 0 ;;
	esac
	COMPREPLY=("${COMPREPLY[@]/#/$key}")
}

# _ktally_offer_value COMMAND OPTION ARGUMENT
_ktally_offer_value() {
	case "$1 $2 $3" in
	'trace '*' EVENT'*) _ktally_offer_item "$(_ktally_tracepoints)" ;;
	*' EVENT'*) _ktally_offer_events ;;
	*' --labels '*) _ktally_offer_item "$(_ktally_names labels)" ;;
	*' --label '*) [[ $current = *=* ]] || _ktally_offer_key "state $(_ktally_names labels)" ;;
	*' --by '*) _ktally_offer -W "function line file binary process thread state $(_ktally_names labels)" ;;
	*' --set '*) _ktally_offer_setting ;;
	*' --runtimes '*) _ktally_offer_item "${3//|/ }" ;;
	*'|'*) _ktally_offer -W "${3//|/ }" ;;
	*' PID'*) _ktally_offer_item "$(cd /proc && echo [0-9]*)" ;;
	*' TID'*) _ktally_offer_item "$(printf '%s\n' /proc/[0-9]*/task/* | sed 's|.*/||')" ;;
	# Only plain names: compgen expands its words, and any user can choose these.
	*' --name '*) _ktally_offer -W "$(grep -shx '[[:alnum:]_.-]*' /proc/[0-9]*/comm)" ;;
	*' USER') _ktally_offer -u ;;
	esac
}

# Bash splits words at = and :. This joins them again, in `words`, and sets `settled` to the start of
# the last one, which bash will not replace.
_ktally_join_words() {
	local i word
	for ((i = 0; i <= COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if ((i)) && [[ $word = [=:] || ${COMP_WORDS[i - 1]} = [=:] ]]; then
			settled=${words[-1]}
			[[ $word != [=:] ]] || settled+=$word
			words[-1]+=$word
		else
			words+=("$word") settled=''
		fi
	done
}

# Where nothing is offered, bash offers file names.
_ktally() {
	local ktally=${1/#\~\//$HOME/} words=() settled current previous help argument i
	COMPREPLY=()
	_ktally_join_words
	current=${words[-1]} previous=${words[-2]}
	if ((${#words[@]} == 2)); then
		_ktally_offer -W "$(_ktally_names) help --help --version"
		return
	fi
	if [ "${words[1]}" = help ]; then
		_ktally_offer -W "$(_ktally_names) events labels"
		return
	fi
	for ((i = 2; i < ${#words[@]} - 1; i++)); do
		if [ "${words[i]}" = -- ]; then
			((i + 2 < ${#words[@]})) || _ktally_offer -c
			return 0
		fi
	done

	if [[ $current = --*=* ]]; then
		previous=${current%%=*} current=${current#*=} settled=${settled#*=}
	fi
	help=$("$ktally" "${words[1]}" --help 2>/dev/null)
	argument=$(_ktally_argument "$previous" <<<"$help")
	if [ -n "$argument" ]; then
		_ktally_offer_value "${words[1]}" "$previous" "$argument"
	elif [[ $current = -* ]]; then
		_ktally_offer -W "$(_ktally_options <<<"$help")"
	fi
	COMPREPLY=("${COMPREPLY[@]#"$settled"}")
}

complete -o default -F _ktally ktally
