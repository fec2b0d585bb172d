#!/usr/bin/env bats
# Includes point one way.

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
