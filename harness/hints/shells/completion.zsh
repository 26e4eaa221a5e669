#compdef steptune
# Completion of steptune for zsh. The program says what may come next.

_steptune() {
    local program=${${(Q)words[1]}/#\~\//$HOME/} line result=1
    local -a lines whole unfinished
    lines=("${(@f)$($program __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
    for line in "${(@)lines[2,-1]}"; do
        local word=${line%%$'\t'*} help=${line#*$'\t'}
        local entry=${word//:/\\:}${help:+:$help}
        [[ $word == *[=:] ]] && unfinished+=("$entry") || whole+=("$entry")
    done
    _describe steptune whole -- unfinished -S '' && result=0

    [[ $lines[1] == (files|folders) ]] || return result
    compset -P 1 '[^/=]#='
    if [[ $lines[1] == files ]]; then
        _files && result=0
    else
        _files -/ && result=0
    fi
    return result
}

# As a file of fpath this is the function's body; otherwise it was sourced.
if [[ $funcstack[1] == _steptune ]]; then
    _steptune "$@"
else
    compdef _steptune steptune
fi
