# bash completion for kzoo. The program knows its commands, options, ops and axes, so it is asked.
# shellcheck shell=bash

_kzoo() {
    local words=() piece previous='' settled offer i
    # bash splits a word at = and :, and replaces only the last piece.
    for ((i = 1; i <= COMP_CWORD; i++)); do
        piece=${COMP_WORDS[i]//[\'\"\\]/}
        if [[ $i -gt 1 && -n $piece && ($piece == [=:] || $previous == [=:]) ]]; then
            words[-1]+=$piece
        else
            words+=("$piece")
        fi
        previous=$piece
    done
    settled=${words[-1]%"${piece#[=:]}"}

    COMPREPLY=()
    local program=${COMP_WORDS[0]/#\~\//$HOME/}
    while IFS= read -r offer; do
        case $offer in
        '<file>') compopt -o default 2>/dev/null ;;
        '<folder>') compopt -o dirnames 2>/dev/null ;;
        *) COMPREPLY+=("${offer#"$settled"}") ;;
        esac
    done < <("$program" complete -- "${words[@]}" 2>/dev/null | sort -u)
    if [[ ${#COMPREPLY[@]} -eq 1 && ${COMPREPLY[0]} == *[=/] ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}

complete -F _kzoo kzoo
