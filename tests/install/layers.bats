#!/usr/bin/env bats
# Includes and calls point one way.

@test "no folder includes a later one" {
    cd "$BATS_TEST_DIRNAME/../.."
    layers=(common format recorder analyzer/{input,machine,unwind,symbols,probes,samples,derived,profile,export,archive,live,library,cli})
    wrong=$(for ((i = 0; i + 1 < ${#layers[@]}; i++)); do
        later=$(IFS='|' && echo "${layers[*]:i+1}")
        grep -rE "#include \"($later)/" "${layers[i]}" || true
        grep -rE '#include "(common|recorder)/cli/' "${layers[i]}" --exclude-dir=cli || true
    done)
    echo "$wrong"
    [ -z "$wrong" ]
}

# The lowest layer asks its program for the first two, and the last checks a section's name against all commands.
LOOKED_UP='^(out_of_memory|exit_status_failure|commands_list)$'

@test "no file needs, through others, a file that needs it" {
    cd "$BATS_TEST_DIRNAME/../.."
    mapfile -t objects < <(find common format recorder analyzer tools/generate -name '*.c' | sed 's/c$/o/')
    cd "${DOTPERF_BUILD:-build}/obj"
    needs=$(nm -gAP "${objects[@]}" | awk -v looked_up="$LOOKED_UP" '
        $2 ~ looked_up { next }
        $3 == "U" { used[$1, $2] }
        $3 ~ /^[TDRB]$/ { home[$2] = $1 }
        END { for (use in used) { split(use, part, SUBSEP); if (part[2] in home) print part[1], home[part[2]] } }')
    (($(wc -l <<<"$needs") > 1000))
    tsort <<<"$needs" >/dev/null
}
