# Completion for bash. Commands and options come from --help, and events from `dotperf list`.

_dotperf() {
    # Bash cuts words at colons and equals signs, which events and options have.
    local line=${COMP_LINE:0:COMP_POINT} typed choices=
    local word=${line##*[[:space:]]}
    read -ra typed <<<"${line%"$word"}"
    local program=${typed[0]} command=${typed[1]-} option=${typed[-1]}
    COMPREPLY=()
    if [[ $word == --*=* ]]; then
        option=${word%%=*}
        word=${word#*=}
    fi
    local asked=("$command")
    [[ ! $command =~ ^(sched|lock|mem|trace)$ || ${typed[2]--} == -* ]] || asked+=("${typed[2]}")
    if [[ -z $command || $command == help ]]; then
        choices=$("$program" --help | sed -nE 's/^  ([a-z][a-z-]*)  .*/\1/p')
    elif [[ $command =~ ^(sched|lock|mem)$ && ${#typed[@]} == 2 ]]; then
        choices=$("$program" "$command" --help | sed -nE 's/^  ([a-z]+)  .*/\1/p')
    elif [[ " ${typed[*]} " == *" -- "* ]]; then
        [ "$option" != -- ] || mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return
    elif [[ $word == -* ]]; then
        choices=$("$program" "${asked[@]}" --help 2>/dev/null |
            sed -nE 's/^  (-., |    )--(\[no-\])?([a-z-]+).*/--\3 \2\3/p' | sed -E 's/ \[no-\]/ --no-/; s/ [a-z].*//')
    elif [[ $command =~ ^(record|stat|top)$ && $option =~ ^(-e|--event)$ ]]; then
        word=${word##*[,\{]}
        choices=$("$program" list 2>/dev/null | sed -E '/probe\]|breakpoint\]/d; s/ .*//')
    elif [[ $command =~ ^(report|top|diff|latency)$ && $option =~ ^(-s|--sort)$ ]]; then
        word=${word##*,}
        choices="host comm pid tid dso symbol srcline cpu core socket node caller kernel_caller lock cgroup time trace"
    elif [[ $option == --[a-z]* ]]; then
        choices=$("$program" "${asked[@]}" --help 2>/dev/null |
            sed -nE "s/^  (-., |    )${option}[ =[]+([a-z]+(\|[a-z]+)+).*/\2/p" | tr '|' ' ')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
    local whole=${line##*[[:space:]]} i
    local replaced=${whole##*[:=]}
    for i in "${!COMPREPLY[@]}"; do
        COMPREPLY[i]=$replaced${COMPREPLY[i]#"$word"}
    done
}

complete -o default -F _dotperf dotperf
