#!/usr/bin/env bash
# Installs the programs that the cluster and browser tests run. The tests start them privately.
# Where that is not possible it says so, and those tests are skipped. With CI=true a skip fails.
set -uo pipefail
export PATH="$PATH:/usr/sbin" DEBIAN_FRONTEND=noninteractive

missing=()
for pair in slurmctld:slurmctld slurmd:slurmd sbatch:slurm-client munged:munge slurmdbd:slurmdbd \
  mariadbd:mariadb-server sshd:openssh-server ssh:openssh-client \
  bindfs:bindfs fusermount3:fuse3 ip:iproute2 gcc:gcc pkg-config:pkg-config; do
  command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
done
[ -e /usr/include/fuse3/fuse.h ] || missing+=(libfuse3-dev libc6-dev)
command -v chromium chromium-browser google-chrome >/dev/null || missing+=(chromium fonts-dejavu-core)
command -v firefox-esr firefox >/dev/null || missing+=(firefox-esr)
[ ${#missing[@]} -eq 0 ] && exit 0

as_root=()
[ "$(id -u)" -eq 0 ] || as_root=(sudo --non-interactive --preserve-env=DEBIAN_FRONTEND)
echo "Installing ${missing[*]}"
if [[ " ${missing[*]} " == *" openssh-server "* && ! -e /etc/ssh/sshd_not_to_be_run ]]; then
  made=yes
  echo "/etc/ssh/sshd_not_to_be_run keeps the system from starting that server by itself."
  "${as_root[@]}" install -D --mode=644 /dev/null /etc/ssh/sshd_not_to_be_run
fi
"${as_root[@]}" apt-get update -qq &&
  "${as_root[@]}" apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null &&
  exit 0
command -v sshd >/dev/null || [ -z "${made:-}" ] || "${as_root[@]}" rm -f /etc/ssh/sshd_not_to_be_run
echo "Could not install ${missing[*]}, so the tests that need them are skipped." >&2
echo "To run them: sudo apt-get install ${missing[*]}" >&2
