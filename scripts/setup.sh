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

# Not the newest Python, for which ONNX Runtime has no build yet.
python_version=$(cat .python-version)

make_venv() {
  "python$python_version" -m venv --clear .venv ||
    fail "This needs Python $python_version with venv: 'uv python install $python_version' or 'brew install python@$python_version'."
}

# Usage: install_into_venv NAME PIP_ARGUMENTS... It does nothing until pyproject.toml changes again.
install_into_venv() {
  local stamp=.venv/installed-$1
  shift
  [ -x .venv/bin/pip ] && [ -x ".venv/bin/python$python_version" ] || make_venv
  if ! cmp -s pyproject.toml "$stamp"; then
    command -v c++ >/dev/null || fail "Building pycld2 needs a C++ compiler: 'apt install g++'."
    echo "Installing Ghirbal into .venv" >&2
    .venv/bin/pip install --quiet "$@"
    cp pyproject.toml "$stamp"
  fi
  export PATH=$PWD/.venv/bin:$PATH
}
