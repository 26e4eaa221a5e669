# Completion of steptune for fish. The program says what may come next.

function __steptune_complete
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~/' $HOME/ -- $words[1])
    type --query $program; or return
    set -l lines ($program __complete $words[2..] "$typed" 2>/dev/null)
    string join \n -- $lines[2..]

    set -l key (string match --regex '^[^/=]*=' -- "$typed"; or echo)
    set -l path (string replace --regex '^[^/=]*=' '' -- "$typed")
    # A command that does not exist gets fish's own completion of files.
    set -l paths $key(complete --do-complete "__steptune_no_command $path")
    switch "$lines[1]"
        case files
            string join \n -- $paths
        case folders
            string match -- '*/' $paths
    end
end

complete --command steptune --no-files --arguments '(__steptune_complete)'
