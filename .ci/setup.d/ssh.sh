# OpenSSH, for the server and the agent that the tests of cloning start themselves.
if [ ! -x /usr/sbin/sshd ] || ! command -v ssh-agent >/dev/null; then
    # Keeps the package from starting a server of its own.
    mkdir -p /etc/ssh
    touch /etc/ssh/sshd_not_to_be_run
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends openssh-server openssh-client
fi
# Run by root, sshd needs this folder.
if [ "$(id -u)" = 0 ]; then mkdir -p /run/sshd; fi
