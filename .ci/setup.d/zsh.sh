# zsh, in which the tests of completion press Tab.
if ! command -v zsh >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends zsh
fi
