# shellcheck shell=bash
# Sourced by the other scripts, from the repository's root.

fail() {
  echo "$1" >&2
  exit 1
}

# On macOS `java` exists even when Java does not, so it has to be run.
java -version >/dev/null 2>&1 ||
  fail "Kafka needs Java 17 or later: 'apt install default-jre-headless' or 'brew install openjdk'."
command -v redis-server >/dev/null ||
  fail "Redis is missing: 'apt install redis-server' or 'brew install redis'."

# Triton runs outside Docker only with Python 3.11 or 3.12, so those come first.
make_venv() {
  for python in python3.12 python3.11 python3; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      "$python" -m venv --clear .venv || fail "Python cannot make an environment: 'apt install python3-venv'."
      return
    fi
  done
  fail "Ghirbal needs Python 3.11 or later: 'apt install python3 python3-venv' or 'brew install python@3.12'."
}

# Usage: install_into_venv NAME PIP_ARGUMENTS... It does nothing until pyproject.toml changes again.
install_into_venv() {
  local stamp=.venv/installed-$1
  shift
  [ -x .venv/bin/pip ] || make_venv
  if ! cmp -s pyproject.toml "$stamp"; then
    if ! command -v c++ >/dev/null && ! .venv/bin/pip install --quiet --only-binary :all: pycld2 2>/dev/null; then
      fail "No wheel of pycld2 could be fetched, and building it needs a C++ compiler: 'apt install g++ python3-dev'."
    fi
    echo "Installing Ghirbal into .venv" >&2
    .venv/bin/pip install --quiet "$@"
    cp pyproject.toml "$stamp"
  fi
  export PATH=$PWD/.venv/bin:$PATH
}
