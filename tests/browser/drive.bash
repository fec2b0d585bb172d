# What the tests in a browser share.

load ../cli/helpers

# drive NAME "SCENARIO FILE [ARGUMENT...]"...: runs scenarios of NAME.mjs, in Chromium and in Firefox.
# Starting the browsers is most of the cost, so give one call many scenarios.
drive() {
    need node chromium firefox-esr
    [ -d "$ROOT/build/node/node_modules/puppeteer-core" ] || skip "puppeteer-core is not installed"
    HOME=$WORK CHROMIUM=$(command -v chromium) FIREFOX=$(command -v firefox-esr) \
        node "$BATS_TEST_DIRNAME/$1.mjs" "${@:2}"
}
