# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Completion for rdmatrace. Commands, options and the kinds of their values all come from --help.

# _rdmatrace_value HELP OPTION: what the help calls OPTION's value; nothing if it needs none.
_rdmatrace_value() {
	[[ $2 =~ ^-[a-zA-Z-]+$ ]] || return 0
	sed -En "s/^  ($2, --[a-z-]+|(-., )?$2)=([A-Z]+).*/\3/p" <<<"$1"
}

_rdmatrace_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_rdmatrace() {
	local cur prev words cword split help offered i
	_init_completion -s || return

	if ((cword == 1)) || [[ ${words[1]} == help ]]; then
		offered=$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
		_rdmatrace_offer "$offered --help --version"
		return
	fi
	help=$(LC_ALL=C "$1" "${words[1]}" --help 2>/dev/null) || return

	# From the traced command's name on, the words are that command's.
	if [[ ${words[1]} == record ]]; then
		for ((i = 2; i <= COMP_CWORD; i++)); do
			[[ ${COMP_WORDS[i - 1]} != -- ]] || break
			[[ ${COMP_WORDS[i]} == [-=:]* || ${COMP_WORDS[i - 1]} == [=:] ||
				$(_rdmatrace_value "$help" "${COMP_WORDS[i - 1]}") ]] || break
		done
		if ((i <= COMP_CWORD)); then
			_command_offset "$i"
			return
		fi
	fi

	case $(_rdmatrace_value "$help" "$prev") in
	DIR) _filedir -d ;;
	FILE) _filedir ;;
	PID) _pids ;;
	NAME) _rdmatrace_offer "$("$1" show --list | sed 's/.*://')" ;;
	'')
		if [[ $cur == -* ]]; then
			_rdmatrace_offer "$(sed -En 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help")"
		elif ! $split; then
			_filedir -d
		fi
		;;
	esac
}

complete -F _rdmatrace rdmatrace
