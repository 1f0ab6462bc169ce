# Bash completion for reprise. Commands and options come from its own --help.

_reprise() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words='' i
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
        return 0
    done
    case $previous in
    --base-env) words='empty minimal host filtered' ;;
    --timing) words='virtual real' ;;
    --network) words='local host' ;;
    --allow-host | --cpus | --gdbserver | --goto | --process)
        compopt +o default 2>/dev/null
        ;;
    --verify-allow) words='success failure both' ;;
    --keep) words='always on-failure' ;;
    --vary) words='schedule entropy clock directory_order addresses' ;;
    *)
        if ((COMP_CWORD == 1)); then
            words="--help --version $("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\).*/\1/p')"
        elif [[ $current == -* ]]; then
            words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE '^  -[^ ]+' | tr , ' ')
        elif ((COMP_CWORD == 2)) && [[ $previous == record ]]; then
            words='start list rm clean'
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _reprise reprise
