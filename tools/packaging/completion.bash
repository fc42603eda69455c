# Bash completion for ktally. Commands, options and their values are read from its --help.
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

_ktally_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

# Where nothing is offered, bash offers file names.
_ktally() {
	local ktally=${1/#\~\//$HOME/} current=$2 previous=$3 help argument i
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		help=$("$ktally" --help 2>/dev/null)
		_ktally_offer -W "$(awk '/^  [a-z]+ / { print $1 }' <<<"$help") --help --version"
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [ "${COMP_WORDS[i]}" = -- ]; then
			((i + 1 < COMP_CWORD)) || _ktally_offer -c
			return 0
		fi
	done

	# Bash splits "--option=value" at the sign.
	[ "$previous" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	help=$("$ktally" "${COMP_WORDS[1]}" --help 2>/dev/null)
	argument=$(_ktally_argument "$previous" <<<"$help")
	case $argument in
	*'|'*) _ktally_offer -W "${argument//|/ }" ;;
	PID*) _ktally_offer -W "$(cd /proc && echo [0-9]*)" ;;
	'') [[ $current != -* ]] || _ktally_offer -W "$(_ktally_options <<<"$help")" ;;
	esac
}

complete -o default -F _ktally ktally
