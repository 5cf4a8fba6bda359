# shellcheck shell=bash
# Sourced by the other scripts. Written for bash 3.2, which macOS ships. Everything here speaks on standard error,
# so that the output of `scripts/run db url` can be used as it is.

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

# Root runs Postgres as another user, who may not be able to enter the checkout.
if [ "$(id -u)" = 0 ]; then conda_prefix=/opt/workboard-programs; else conda_prefix=$root/.tools/programs; fi
PATH=$PATH:$conda_prefix/bin

say() { printf '%s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null; }

# Off a terminal there is nobody to ask.
agreed() {
  local answer
  [ -t 0 ] || return 0
  read -r -p "$1 [Y/n] " answer || return 1
  case $answer in '' | [Yy]*) return 0 ;; *) return 1 ;; esac
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; elif [ -t 0 ]; then sudo "$@"; else sudo -n "$@"; fi
}

apt_install() {
  as_root apt-get --quiet update || say "apt-get update failed; trying the package lists that are here."
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get --quiet --yes -o DPkg::Lock::Timeout=300 install --no-install-recommends "$@"
}

conda_install() {
  local verb=create
  [ -d "$conda_prefix/conda-meta" ] && verb=install
  (umask 022 && "$1" "$verb" --yes --quiet --prefix "$conda_prefix" --override-channels --channel conda-forge "$2")
}

# need WHAT TEST APT_PACKAGES FORMULA CONDA_SPEC: try each package manager until the command TEST passes.
# shellcheck disable=SC2086 # TEST and APT_PACKAGES are lists of words
need() {
  local what=$1 test=$2 packages=$3 formula=$4 spec=$5 conda
  $test && return
  say "$what is missing."
  if has apt-get && { [ "$(id -u)" = 0 ] || has sudo; } && agreed "Run apt-get install $packages?"; then
    apt_install $packages >&2 && $test && return
  fi
  if has brew && agreed "Run brew install $formula?"; then
    brew install "$formula" >&2 && $test && return
  fi
  conda=$(command -v micromamba || command -v mamba || command -v conda || true)
  if [ -n "$conda" ] && agreed "Install $spec from conda-forge into $conda_prefix?"; then
    conda_install "$conda" "$spec" >&2 && $test && return
  fi
  say "error: $what is still missing. Install it (apt: $packages; Homebrew: $formula; conda-forge: $spec) and run this again."
  exit 69
}

# Sets $python. Debian packages ensurepip apart from Python, and no environment can be made without it.
find_python() {
  for python in python3 python3.14 python3.13 python3.12 python3.11 "$conda_prefix/bin/python3"; do
    "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
  done
  return 1
}

has_postgres() {
  "$venv/bin/python" -c 'from workboard.board.server import account, binaries; binaries.find(account.for_new_server())' \
    2>/dev/null
}

# need_environment run|dev: make .venv, or bring it up to date if the pins or the checkout's place have changed.
need_environment() {
  local stamp=$venv/.installed-$1 target=. pins
  [ "$1" = dev ] && target='.[dev]'
  pins="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
  if ! { [ -x "$venv/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$pins" ]; }; then
    say "Installing workboard into $venv"
    if ! "$venv/bin/pip" --version >/dev/null 2>&1 || ! grep -qF -- "$venv" "$venv/bin/pip"; then
      need "Python 3.11 or newer" find_python "python3 python3-venv" python@3.13 python=3.13
      "$python" -m venv --clear "$venv"
    fi
    (cd "$root" && "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -c constraints.txt -e "$target") >&2
    # pip would compile on one core and leave out the checkout, and where Python can't cache, every command pays for
    # that. Like pip, go on past a library's file that doesn't compile.
    "$venv/bin/python" -m compileall -qq -j 0 "$root/workboard" "$venv/lib" >&2 || true
    printf '%s\n' "$pins" | tee "$stamp" >"$venv/.installed-run"
  fi
  PATH=$venv/bin:$PATH
}

need_postgres() {
  need "A Postgres server (15 to 18)" has_postgres postgresql postgresql@18 postgresql=18
}

need_git_and_tmux() {
  need git "has git" git git git
  need tmux "has tmux" tmux tmux tmux
}
