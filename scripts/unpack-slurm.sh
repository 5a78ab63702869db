#!/usr/bin/env bash
# Usage: scripts/unpack-slurm.sh SUITE RELEASE FOLDER
# Puts the Slurm of another Debian suite into FOLDER, with every library that it needs. Nothing is
# installed, and root is not needed. The packages come from the mirror that this machine uses.
set -euo pipefail
suite=$1
release=$2
folder=$(realpath --canonicalize-missing "$3")
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work" # apt downloads as another user

download() {
  local mirror
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort --unique | head -n 1)
  [ -n "$mirror" ] || { echo "apt knows no Debian mirror. Run apt-get update." >&2 && exit 1; }
  mkdir -p "$work"/{lists,archives}/partial
  touch "$work/status" # as if nothing were installed, so that libc comes too
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$work/sources.list"
  cat >"$work/apt.conf" <<EOF
Dir::Etc { SourceList "$work/sources.list"; SourceParts "/dev/null"; };
Dir::State { Lists "$work/lists"; status "$work/status"; };
Dir::Cache "$work";
Dir::Cache::Archives "$work/archives";
APT::Install-Recommends "false";
EOF
  apt-get -qq --config-file "$work/apt.conf" update --error-on=any
  apt-get -qq --config-file "$work/apt.conf" install --download-only "$@"
}

download slurm-client slurmctld slurmd slurmdbd slurm-wlm-mysql-plugin patchelf
rm -rf "$folder"
mkdir -p "$folder/bin"
for package in "$work"/archives/*.deb; do dpkg-deb --extract "$package" "$folder"; done

plugins=$(dirname "$(find "$folder/usr/lib" -name select_linear.so)")
libraries=$(dirname "$plugins")
loader=$(find "$libraries" -maxdepth 1 -name 'ld-linux*')
patchelf=("$loader" --library-path "$libraries" "$folder/usr/bin/patchelf")
ln -s "$plugins" "$folder/plugins"

# Each program is bound to its own libc. LD_LIBRARY_PATH would reach the jobs too.
for name in sacct sacctmgr salloc sbatch scancel scontrol sinfo squeue srun slurmctld slurmd slurmdbd slurmstepd; do
  cp "$(find "$folder"/usr/{bin,sbin} -type f \( -name "$name" -o -name "$name-wlm" \))" "$folder/bin/$name"
  "${patchelf[@]}" --set-interpreter "$loader" "$folder/bin/$name"
  "${patchelf[@]}" --force-rpath --set-rpath "$plugins:$libraries" "$folder/bin/$name"
done
# A plugin's own search path names the system's Slurm.
"${patchelf[@]}" --remove-rpath "$plugins"/*.so
version=$(SLURM_CONF=/dev/null "$folder/bin/slurmd" -V)
if [[ $version != *" $release."* ]]; then
  echo "Debian's $suite has $version now, not $release. Bring SLURMS in the Makefile up to date." >&2
  exit 1
fi
echo "$version" >"$folder/version"
