# Completion of steptune for bash. The program says what may come next.

_steptune() {
    # COMP_WORDS is also broken at = and :, so the line is split here.
    local rest=${COMP_LINE:0:COMP_POINT} words=()
    local escaped='\\(.|$)' double='"[^"]*("|$)' single="'[^']*('|\$)" plain="[^[:space:]\\\"']"
    local word="^[[:space:]]*(($escaped|$double|$single|$plain)+)"
    while [[ $rest =~ $word ]]; do
        words+=("${BASH_REMATCH[1]//[\\\"\']/}")
        rest=${rest:${#BASH_REMATCH[0]}}
    done
    [[ $rest ]] && words+=("")

    # Bash replaces only $2, the part of the word after such a break.
    local kept=${words[-1]%"${2//[\\\"\']/}"} paths offered
    COMPREPLY=()
    {
        read -r paths
        while IFS=$'\t' read -r offered _; do
            COMPREPLY+=("${offered#"$kept"}")
        done
    } < <("${words[0]/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)

    if [[ $paths == files || $paths == folders ]]; then
        local action=file count=${#COMPREPLY[@]}
        [[ $paths == folders ]] && action=directory
        mapfile -t -O "$count" COMPREPLY < <(compgen -A "$action" -- "$2")
        ((${#COMPREPLY[@]} > count)) && compopt -o filenames
    fi
    [[ ${COMPREPLY[0]-} == *[=:] ]] && compopt -o nospace
    return 0
}

complete -F _steptune steptune
